"""The models by name. Each is imported only when it is used."""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from forecaster.core.tables import Unit
from forecaster.errors import InputError, suggestion
from forecaster.models.protocol import Model


@dataclass(frozen=True)
class Entry:
    """`anchored` marks a costly model, which starts each night from its latest full fit.

    `settings` names the section that it reads. `latest_hours` is what an update during the day
    does with them: the model "reads" them, or is "corrected" by them, or "ignores" them.
    """

    target: str
    units: tuple[Unit, ...] = ("day", "hour")
    anchored: bool = False
    settings: str | None = None
    latest_hours: Literal["reads", "corrected", "ignores"] = "corrected"

    def load(self) -> type[Model]:
        model: type[Model] = pkgutil.resolve_name(f"forecaster.models.{self.target}")
        return model


def _hourly(target: str, anchored: bool = False) -> Entry:
    return Entry(f"hourly.{target}", ("hour",), anchored, "hourly", "reads")


MODELS = {
    "weekday-mean": Entry("baselines:WeekdayMean", latest_hours="ignores"),
    "seasonal-naive": Entry("baselines:SeasonalNaive", latest_hours="ignores"),
    "structural": Entry("structural:Structural"),
    "ets": Entry("ets:ETS", units=("day",)),
    "lightgbm": Entry("boosted:Boosted", units=("day",), settings="lightgbm"),
    "hierstt": Entry("hierstt:HierSTT", units=("day",), anchored=True, settings="hierstt"),
    "hourly-ets": _hourly("ets:HourlyETS"),
    "ridge": _hourly("ridge:Ridge"),
    "hourly-lightgbm": _hourly("boosted:HourlyBoosted"),
    "tcn": _hourly("hybrids:TCN", anchored=True),
    "lstm": _hourly("hybrids:LSTM", anchored=True),
    "cascade": _hourly("cascade:Cascade", anchored=True),
}


def check_names(names: Iterable[str], where: str = "--model", unit: Unit | None = None) -> None:
    for name in names:
        if name not in MODELS:
            raise InputError(f"{where}: {name!r} is not a model. {suggestion(name, MODELS)}")
        if unit and unit not in MODELS[name].units:
            others = ", ".join(other for other, entry in MODELS.items() if unit in entry.units)
            raise InputError(f"{where}: {name!r} does not forecast {unit}s. These do: {others}.")
