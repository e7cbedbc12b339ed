"""A level, times the calendar, times the hour of the day."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from forecaster.core.arrays import Floats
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
        calendar = calendar_effects.fit(history)
        coefficients = level.fit(history, level.signals(history, calendar.factors(history)))
        return cls(
            calendar, coefficients, hour_profile.fit(history) if context.unit == "hour" else None
        )

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        calendar = CalendarEffects(*(state[part.name] for part in fields(CalendarEffects)))
        return cls(calendar, state["coefficients"], state.get("profile"))

    def state(self) -> State:
        state = vars(self.calendar) | {"coefficients": self.coefficients}
        return state if self.profile is None else state | {"profile": self.profile}

    def predict(self, history: History, days: int) -> Floats:
        factors = self.calendar.factors(history, days)
        signals = level.signals(history, factors[:, :-days])
        eves, leads = np.full(days, len(history.days) - 1), np.arange(1, days + 1)
        daily = level.predict(history, signals, self.coefficients, eves, leads)
        daily = daily * factors[:, -days:]
        if self.profile is None:
            return daily
        hours = history.hours_ahead(days)
        weekday = hour_profile.acts_like(history, days)[:, -days:][:, hours.day]
        shape = self.profile[np.arange(len(daily))[:, None], weekday, hours.clock]
        return daily[:, hours.day] * hours.shares(shape)


def trust_in_corrections(expected: Floats) -> Floats:
    """From zero to one. Small counts are skewed, and a robust loss would pull their means down."""
    return expected**2 / (expected**2 + SMALL_ARRIVALS**2)
