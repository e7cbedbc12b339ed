from datetime import date

import numpy as np
import pytest

from forecaster.models.structural import Structural
from tests import builders
from tests.builders import CALENDAR, FIRST, WEEK


def predict(made, issue=None, unit="day", days=28):
    history = made.as_of(issue or made.end)
    return Structural.fit(history, builders.context(unit), None).predict(history, days)


def test_it_learns_weekdays_and_holidays():
    made = builders.record(days=850, size=400)
    made.daily[:, CALENDAR.days(FIRST, 850).is_holiday] *= 0.75
    ahead = CALENDAR.days(made.end, 28)
    assert ahead.is_holiday.any()
    expected = 1200 * WEEK[ahead.weekday] * np.where(ahead.is_holiday, 0.75, 1)
    np.testing.assert_allclose(predict(made)[0], expected, rtol=0.04)


def test_it_expects_a_wave_that_came_in_earlier_years():
    made = builders.record(days=1500, size=400)
    days = CALENDAR.days(FIRST, 1500)
    made.daily[:, days.month == 11] *= 1.2
    means = predict(made, date(2025, 10, 20))[0]
    assert means[21:].mean() > 1.1 * 1200
    assert means[:7].mean() < 1.05 * 1200


def test_a_new_site_borrows_its_peers_weekdays():
    made = builders.record(days=210, size=300)
    made.daily[0, :-4] = np.nan
    site = predict(made)[made.hierarchy.index["N", "A"]]
    np.testing.assert_allclose(site[:7], 300 * WEEK, rtol=0.1)


def test_hours_follow_the_learned_profile_and_sum_to_the_days():
    made = builders.record(days=140, size=300, hourly=True)
    hourly = predict(made, unit="hour", days=7).reshape(-1, 7, 24)
    np.testing.assert_allclose(hourly.sum(axis=2), predict(made, days=7))
    shape = 1.2 - np.cos(2 * np.pi * (np.arange(24) - 3) / 24)
    assert hourly[0].sum(axis=0) / hourly[0].sum() == pytest.approx(shape / shape.sum(), abs=0.003)
