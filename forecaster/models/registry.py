"""The models by name. Each is imported only when it is used."""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass

from forecaster.core.tables import Unit
from forecaster.errors import InputError, suggestion
from forecaster.models.protocol import Model


@dataclass(frozen=True)
class Entry:
    """`anchored` marks a costly model, which starts each night from its latest full fit."""

    target: str
    units: tuple[Unit, ...] = ("day", "hour")
    anchored: bool = False

    def load(self) -> type[Model]:
        model: type[Model] = pkgutil.resolve_name(f"forecaster.models.{self.target}")
        return model


MODELS = {
    "weekday-mean": Entry("baselines:WeekdayMean"),
    "seasonal-naive": Entry("baselines:SeasonalNaive"),
    "structural": Entry("structural:Structural"),
    "ets": Entry("ets:ETS", units=("day",)),
    "lightgbm": Entry("boosted:Boosted", units=("day",)),
    "hierstt": Entry("hierstt:HierSTT", units=("day",), anchored=True),
}


def check_names(names: Iterable[str], where: str = "--model") -> None:
    for name in names:
        if name not in MODELS:
            raise InputError(f"{where}: {name!r} is not a model. {suggestion(name, MODELS)}")
