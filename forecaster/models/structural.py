"""A level, times the calendar, times the hour of the day."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from forecaster.core.arrays import Floats, Ints
from forecaster.core.history import History
from forecaster.models import calendar_effects, hour_profile, level
from forecaster.models.calendar_effects import CalendarEffects
from forecaster.models.protocol import Context, State

SMALL_ARRIVALS = 15


@dataclass(frozen=True)
class Structural:
    calendar: CalendarEffects
    coefficients: Floats
    profile: Floats | None

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        profile = history.once(hour_profile.fit) if context.unit == "hour" else None
        return cls(*history.once(fit_days), profile)

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        calendar = CalendarEffects(*(state[part.name] for part in fields(CalendarEffects)))
        return cls(calendar, state["coefficients"], state.get("profile"))

    def state(self) -> State:
        state = vars(self.calendar) | {"coefficients": self.coefficients}
        return state if self.profile is None else state | {"profile": self.profile}

    def predict(self, history: History, days: int) -> Floats:
        daily = self.daily(history, np.full(days, len(history.days) - 1), np.arange(1, days + 1))
        if self.profile is None:
            return daily
        shares = hour_profile.shares(history, self.profile, days)
        return daily[:, history.hours_ahead(days).day] * shares

    def daily(self, history: History, eves: Ints, leads: Ints) -> Floats:
        """(nodes, pairs): arrivals as forecast at the end of the days `eves`, at their `leads`."""
        factors = self.calendar.factors(history, int(leads.max()))
        signals = history.once(level.signals, self.calendar)
        levels = level.predict(history, signals, self.coefficients, eves, leads)
        return np.asarray(levels * factors[:, eves + leads])


def fit_days(history: History) -> tuple[CalendarEffects, Floats]:
    """The calendar's effects and the level's coefficients. Several models build on one fit."""
    calendar = calendar_effects.fit(history)
    return calendar, level.fit(history.once(level.signals, calendar))


def trust_in_corrections(expected: Floats) -> Floats:
    """From zero to one. Small counts are skewed, and a robust loss would pull their means down."""
    return expected**2 / (expected**2 + SMALL_ARRIVALS**2)
