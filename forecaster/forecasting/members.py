"""Each model's forecast on a given morning, retrained on everything known by then."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache, lru_cache, partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

import forecaster
from forecaster.core.arrays import Floats
from forecaster.core.hierarchy import Node
from forecaster.core.history import History
from forecaster.core.record import Record
from forecaster.core.tables import Unit
from forecaster.errors import InputError
from forecaster.models.protocol import Context, State, TooLittleHistory
from forecaster.models.registry import MODELS
from forecaster.settings import Settings
from forecaster.store.cache import Arrays, Cache

log = logging.getLogger(__name__)

# The second serves until the first has come round again after a change.
ANCHORS_EVERY_DAYS = (182, 13)
_LIBRARIES = (
    "holidays",
    "lightgbm",
    "numpy",
    "scikit-learn",
    "scipy",
    "statsmodels",
    "torch",
    "tzdata",
)


class Unavailable(Exception):
    """A model has no forecast for a morning. The message says why."""


@dataclass(frozen=True)
class Means:
    """Base means (nodes, times), with the series that were active on the morning."""

    series: tuple[Node, ...]
    values: Floats


@dataclass
class Members:
    """A forecast depends on the date, data and settings alone; the cache only saves time."""

    record: Record
    settings: Settings
    days: int
    cache: Cache
    clock: Callable[[], float] = time.monotonic
    failed: dict[tuple[str, Unit, date], str] = field(default_factory=dict)
    out_of_time: dict[str, str] = field(default_factory=dict)
    _as_trained: dict[date, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.history = lru_cache(maxsize=3)(self.record.as_of)
        self._fingerprint = cache(self.record.fingerprint)

    def varied(self, settings: Settings) -> "Members":
        """With other settings for the models. The histories are shared."""
        other = Members(self.record, settings, self.days, self.cache, self.clock)
        other.history, other._fingerprint = self.history, self._fingerprint
        return other

    def means(self, name: str, unit: Unit, issue: date) -> Means:
        """Raises Unavailable, whatever went wrong, so that other models can carry on."""
        if unit not in MODELS[name].units:  # A model of hours alone forecasts days as their sums.
            hourly = self.means(name, "hour", issue)
            hours = self.record.calendar.hours(issue, self.days)
            return Means(hourly.series, hours.by_day(hourly.values))
        found = self._fitted(name, unit, issue)
        paths = found["series"].tobytes().decode().split("\n")
        return Means(tuple(tuple(path.split("\t")) for path in paths), found["means"])

    def means_now(self, name: str, history: History) -> Floats:
        """Hourly base means from the morning's fit, and the hours of `history` since."""
        fitted = MODELS[name].load().restore(self.state(name, history.issue), self._context("hour"))
        return fitted.predict(history, self.days)

    def state(self, name: str, issue: date) -> State:
        """Of a model that reads the latest hours."""
        found = self._fitted(name, "hour", issue)
        return {k.removeprefix("state."): v for k, v in found.items() if k.startswith("state.")}

    def note_morning(self, issue: date, dates: list[date]) -> None:
        """Record which data the forecasts of these `dates` were trained on, for `keep_morning`."""
        digests = {}
        for day in dates:
            with suppress(InputError):
                digest = self._fingerprint(day, self.days)[1]
                digests[str(day)] = np.frombuffer(digest.encode(), np.uint8)
        self.cache.put(self._morning_key(issue), digests)

    def keep_morning(self, issue: date) -> None:
        """Use the fits of that morning's run, whatever was revised since, unless days came late."""
        digests = self.cache.find(self._morning_key(issue)) or {}
        self._as_trained = {date.fromisoformat(d): v.tobytes().decode() for d, v in digests.items()}

    def _morning_key(self, issue: date) -> object:
        history = self.history(issue)
        sites = (history.has_hours.tolist(), history.stale_days.tolist())
        return ("morning", issue, history.hierarchy.series, sites)

    def _fitted(self, name: str, unit: Unit, issue: date) -> Arrays:
        if reason := self.failed.get((name, unit, issue)):
            raise Unavailable(reason)
        try:
            return self.cache.get(
                self._key(name, unit, issue), lambda: self._issue(name, unit, issue)
            )
        except Exception as error:
            if not isinstance(error, TooLittleHistory | InputError | Unavailable):
                log.warning("%s failed for %s: %s", name, issue, error)
            if isinstance(error, TimeoutError):
                self.out_of_time[name] = str(error)
            reason = self.failed[name, unit, issue] = str(error) or type(error).__name__
            raise Unavailable(reason) from error

    def is_ready(self, name: str, unit: Unit, issue: date) -> bool:
        """Whether `means` will answer without fitting."""
        unit = unit if unit in MODELS[name].units else "hour"
        try:
            return (name, unit, issue) in self.failed or self.cache.has(
                self._key(name, unit, issue)
            )
        except InputError:
            return True

    def _issue(self, name: str, unit: Unit, issue: date) -> Arrays:
        if name in self.out_of_time:
            raise Unavailable(self.out_of_time[name])
        history = self.history(issue)
        model = MODELS[name].load()
        # On one thread, sums are taken in the same order in every process.
        with _thread_pools().limit(limits=1, user_api="blas"):
            previous = self._anchor_state(name, unit, issue) if MODELS[name].anchored else None
            fitted = model.fit(history, self._context(unit), previous)
            base = fitted.predict(history, self.days)
        if not (np.isfinite(base) & (base >= 0)).all():
            raise ValueError("its forecast was not a count")
        paths = "\n".join("\t".join(path) for path in history.hierarchy.series)
        state = fitted.state() if MODELS[name].latest_hours == "reads" else {}
        return {f"state.{part}": values for part, values in state.items()} | {
            "series": np.frombuffer(paths.encode(), np.uint8),
            "means": base.astype(np.float32),
        }

    def _anchor_state(self, name: str, unit: Unit, issue: date) -> State | None:
        """The full fit at the latest anchor date that had today's series and enough data."""
        series = self.history(issue).hierarchy.series
        for every in ANCHORS_EVERY_DAYS:
            anchor = issue - timedelta(issue.toordinal() % every)
            with suppress(TooLittleHistory, InputError):
                key = ("anchor", self._key(name, unit, anchor), series)
                return self.cache.get(key, partial(self._fit_in_full, name, unit, anchor, series))
        return None

    def _fit_in_full(self, name: str, unit: Unit, anchor: date, series: tuple[Node, ...]) -> State:
        history = self.history(anchor)
        if history.hierarchy.series != series:
            raise TooLittleHistory("the series have changed since")
        return MODELS[name].load().fit(history, self._context(unit), None).state()

    def _context(self, unit: Unit) -> Context:
        settings = self.settings
        return Context(
            unit,
            self.days,
            settings.forecast.seed,
            settings.hierstt,
            settings.hourly,
            self.clock,
            settings.lightgbm,
        )

    def _key(self, name: str, unit: Unit, issue: date) -> object:
        form, numbers = self._fingerprint(issue, self.days)
        section = MODELS[name].settings
        options = (self.settings.forecast.seed, section and getattr(self.settings, section))
        key = (code_digest(), name, unit, self.days, options, form)
        if issue in self._as_trained and self.cache.has((key, self._as_trained[issue])):
            return (key, self._as_trained[issue])
        return (key, numbers)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def code_digest() -> str:
    """Cached forecasts must not outlive the code that made them."""
    root = Path(forecaster.__file__).parent
    files = (f for part in ("core", "models", "forecasting") for f in (root / part).rglob("*.py"))
    libraries = repr([version(name) for name in _LIBRARIES])
    return sha256(
        libraries.encode()
        + b"".join(f.read_bytes() for f in sorted([*files, root / "settings" / "models.py"]))
    ).hexdigest()
