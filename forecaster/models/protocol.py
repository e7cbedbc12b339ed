"""What every model is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.core.history import History
from forecaster.core.tables import Unit
from forecaster.settings.models import HierSTT, Hourly, Trees

State = dict[str, np.ndarray]


class TooLittleHistory(Exception):
    """The model cannot be fitted yet. The message says what it needs."""


@dataclass(frozen=True)
class Context:
    """What to fit for. `clock` gives seconds, and may only abort a fit, never shorten it."""

    unit: Unit
    horizon_days: int
    seed: int
    hierstt: HierSTT
    hourly: Hourly
    clock: Callable[[], float]
    lightgbm: Trees = field(default_factory=Trees)

    def seed_for(self, history: History) -> int:
        return self.seed * 1_000_000 + history.issue.toordinal()


class Model(Protocol):
    """A class whose instances are fitted. It does no I/O, and ranges are not its business."""

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        """Learn from `history`, starting from the state of an earlier fit if that helps."""

    @classmethod
    def restore(cls, state: State, context: Context) -> Self: ...

    def state(self) -> State: ...

    def predict(self, history: History, days: int) -> Floats:
        """Mean arrivals (nodes, times) over `days` from the issue day's start, in the fitted unit.

        They are never negative, need not add up, and take no account of planned closures.
        `history` is of the morning that it was fitted on, or later that day.
        """
