"""What the learned hourly models share: they forecast each hour's change from an offset."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.core.history import History
from forecaster.models.hourly.panel import LAG_DAYS, LEADS, Panel
from forecaster.models.protocol import Context, State, TooLittleHistory
from forecaster.models.structural import Structural

MIN_DAYS = 56
TRAINING_DAYS = 728
# The first phase of training holds out the end of its hours, to find how long to train.
FIRST_PHASE_SHARE = 0.85


@dataclass(frozen=True)
class Learner(ABC):
    """Nodes without hours are as in `structural`. So are later weeks, unless it reads counts."""

    structural: Structural
    learned: State
    context: Context

    @classmethod
    @abstractmethod
    def learn(cls, panel: Panel, context: Context, previous: State | None) -> State: ...

    @abstractmethod
    def changes(self, panel: Panel) -> Floats:
        """(the panel's `nodes`, leads) from its issue time, relative to the offset."""

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        observed = np.isfinite(history.actual_hours[:, -24 * TRAINING_DAYS :]).sum(axis=0) > 0
        if observed.sum() < 24 * MIN_DAYS or not history.has_hours.any():
            raise TooLittleHistory(f"it needs {MIN_DAYS} days of hourly data")
        structural = Structural.fit(history, context, None)
        days = -((observed.argmax() - len(observed)) // 24)
        panel = Panel.of(history, _basis(structural, context), int(days))
        return cls(structural, cls.learn(panel, context, previous), context)

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        return cls(Structural.restore(state, context), state, context)

    def state(self) -> State:
        return self.structural.state() | self.learned

    def predict(self, history: History, days: int) -> Floats:
        basis, hours = _basis(self.structural, self.context), history.hours_ahead(days)
        panel = Panel.of(history, basis, LAG_DAYS)
        factors = (1 + self.changes(panel).astype(float)).clip(0)
        means = self.structural.predict(history, days)
        ahead = hours.slot - history.now.hour
        if basis:
            in_reach = (ahead >= 0) & (ahead < LEADS)
            means[panel.nodes] *= np.where(in_reach, factors[:, ahead % LEADS], 1)
        else:
            week = factors * panel.offset(panel.ahead(panel.nodes)).reshape(factors.shape)
            means[panel.nodes] = week[:, ahead % LEADS]
        return means


def two_phases(hours: range) -> tuple[range, range]:
    """The hours that the first phase trains on, and those that it holds out."""
    cut = round(FIRST_PHASE_SHARE * len(hours))
    return hours[:cut], hours[cut:]


def asymmetric(misses: Floats, penalty: float) -> Floats:
    """The weight of each squared miss (outcome less forecast): `penalty` for an under-forecast."""
    return np.where(misses > 0, penalty, 1.0)


def _basis(structural: Structural, context: Context) -> Structural | None:
    return structural if context.hourly.reads == "structural" else None
