"""Fit what some issue times need and the cache lacks: here, on local cores or on a cluster."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import Any

import joblib

from forecaster.core.history import History
from forecaster.core.record import Record
from forecaster.core.tables import Unit
from forecaster.errors import InputError
from forecaster.forecasting import archive
from forecaster.forecasting.issue import prior_weights
from forecaster.forecasting.members import ANCHORS_EVERY_DAYS, Members, Unavailable, code_digest
from forecaster.parallel import processes_like_this
from forecaster.progress import track
from forecaster.settings import Settings
from forecaster.store.cache import Arrays, Cache

# Less work than this is done before worker processes would have repaid their start.
PARALLEL_FROM_SECONDS = 25
Fit = tuple[str, Unit]


@dataclass(frozen=True)
class Workers:
    """`count` local processes, by default one a core; or the Dask cluster at an address."""

    count: int | None = None
    cluster: str | None = None

    @property
    def processes(self) -> int:
        return self.count or processes_like_this()


@dataclass(frozen=True)
class Task:
    """One morning's fits under one variant of the settings."""

    members: Members
    day: date
    fits: tuple[Fit, ...]

    @property
    def anchor(self) -> tuple[int, int]:
        """Tasks for which this is equal start from the same full fits."""
        return (id(self.members), self.day.toordinal() // ANCHORS_EVERY_DAYS[0])

    def steps(self) -> Iterator[None]:
        for name, unit in self.fits:
            with suppress(Unavailable):
                self.members.means(name, unit, self.day)
            yield


def train(members: Members, history: History, models: tuple[str, ...]) -> None:
    """For a run. An update during the day keeps the fits of that morning's run."""
    issue = history.issue
    if history.elapsed_hours:
        members.keep_morning(issue)
    run_tasks(tasks_for(members, [issue], models, bool(history.has_hours.any())), Workers())
    if not history.elapsed_hours:
        members.note_morning(issue, _dates(members, [issue]))


def tasks_for(
    members: Members, issues: Sequence[date], models: tuple[str, ...], hours: bool
) -> list[Task]:
    units: tuple[Unit, ...] = ("day", "hour") if hours else ("day",)
    fits = [(name, unit) for unit in units for name in prior_weights(members, models, unit)]
    tasks = (
        Task(members, day, tuple(fit for fit in fits if not members.is_ready(*fit, day)))
        for day in _dates(members, issues)
    )
    return [task for task in tasks if task.fits]


def run_tasks(tasks: list[Task], workers: Workers) -> None:
    """They are independent, and give the same numbers wherever they run."""
    tasks = sorted(tasks, key=lambda task: task.day)
    fits = range(sum(len(task.fits) for task in tasks))
    for _ in zip(track(fits, "Training models"), _running(tasks, workers), strict=True):
        pass


def _running(tasks: list[Task], workers: Workers) -> Iterator[None]:
    """A step for each fit done. It starts here, until the rest look worth sharing out."""
    spent, left = 0.0, list(tasks)
    while left and not workers.cluster:
        timed = len(tasks) - len(left) - 1  # The first also pays for imports.
        if (
            workers.processes > 1
            and timed > 0
            and spent / timed * (len(left) - 1) > PARALLEL_FROM_SECONDS
        ):
            break
        started = time.monotonic()
        yield from left.pop(0).steps()
        spent += (time.monotonic() - started) * (timed >= 0)
    if left:
        yield from _shared_out(left, workers)


def _shared_out(tasks: list[Task], workers: Workers) -> Iterator[None]:
    """First a task for each anchor, so that no two workers make one full fit; then the rest."""
    record, cache = tasks[0].members.record, tasks[0].members.cache
    record = replace(record, visits=record.visits.clear())  # Models need counts alone.
    by_anchor = [
        list(group)
        for _, group in groupby(sorted(tasks, key=lambda t: t.anchor), lambda t: t.anchor)
    ]
    folder = None if workers.cluster else cache.folder
    made: dict[tuple[int, int], dict[str, Arrays]] = {}
    with _backend(workers, record):
        for stage in ([g[0] for g in by_anchor], [task for g in by_anchor for task in g[1:]]):
            jobs = (
                joblib.delayed(_in_worker)(
                    record, _Order.of(t, Cache(folder, dict(made.get(t.anchor, {}))))
                )
                for t in stage
            )
            results = joblib.Parallel(return_as="generator", batch_size=1)(jobs)
            for done, task in zip(results, stage, strict=True):
                if done.code != code_digest():
                    raise InputError(
                        "The workers have other versions of forecaster or its libraries."
                    )
                # The entries that are not forecasts are the anchor's full fits.
                made.setdefault(
                    task.anchor, {n: e for n, e in done.entries.items() if "means" not in e}
                )
                task.members.failed |= done.failed
                task.members.out_of_time |= done.out_of_time
                for name, arrays in done.entries.items():
                    cache.keep(name, arrays)
                yield from [None] * len(task.fits)


@dataclass(frozen=True)
class _Order:
    """A task without its data, which a cluster's workers already have."""

    settings: Settings
    days: int
    day: date
    fits: tuple[Fit, ...]
    cache: Cache
    out_of_time: dict[str, str]

    @classmethod
    def of(cls, task: Task, cache: Cache) -> "_Order":
        own = task.members
        return cls(own.settings, own.days, task.day, task.fits, cache, dict(own.out_of_time))


@dataclass(frozen=True)
class _Done:
    """`entries` are what a worker added to a cache that has no folder."""

    code: str
    entries: dict[str, Arrays]
    failed: dict[tuple[str, Unit, date], str]
    out_of_time: dict[str, str]


def _in_worker(record: Record, order: _Order) -> _Done:
    members = Members(
        record, order.settings, order.days, order.cache, out_of_time=order.out_of_time
    )
    given = set(order.cache.held)
    list(Task(members, order.day, order.fits).steps())
    added = {name: entry for name, entry in order.cache.held.items() if name not in given}
    return _Done(code_digest(), added, members.failed, members.out_of_time)


@contextmanager
def _backend(workers: Workers, record: Record) -> Iterator[None]:
    if not workers.cluster:
        with joblib.parallel_config("loky", n_jobs=workers.processes, max_nbytes=None):
            yield
        return
    with _client(workers.cluster), joblib.parallel_config("dask", n_jobs=-1, scatter=[record]):
        yield


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs the cluster extra: pip install '.[cluster]'.") from None
    try:
        client = Client(address, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address}: {error}") from None
    # Torch's seed belongs to a whole process, so two fits in one would disturb each other.
    if set(client.nthreads().values()) != {1}:  # type: ignore[no-untyped-call]
        client.close()  # type: ignore[no-untyped-call]
        raise InputError("--cluster needs workers with one thread each: dask worker --nthreads 1.")
    return client


def _dates(members: Members, issues: Sequence[date]) -> list[date]:
    """The issue dates, and those of their archives."""
    first, span = members.record.first, members.settings.forecast.archive_days
    return sorted({*issues, *(day for i in issues for day in archive.issue_dates(first, i, span))})
