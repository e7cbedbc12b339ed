from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from forecaster.core.plans import Event, Plans
from forecaster.forecasting.explain import explain
from tests import builders
from tests.builders import CALENDAR, FIRST, WEEK


def test_each_cause_gets_its_own_part_and_the_parts_add_up():
    made = builders.record(days=850, size=1000)
    made.daily[:, CALENDAR.days(FIRST, 850).is_holiday] *= 0.8
    made.daily[0, -12:] *= 1.15
    tuesday = made.end + timedelta(6)
    made = replace(made, plans=Plans((Event("adjust", ("S",), tuesday, tuesday, "Match", 10),)))
    forecast = builders.forecast(made)
    parts = explain(builders.history(made), forecast)

    np.testing.assert_allclose(sum(parts.values()), forecast.daily)
    assert parts["normal"][1:] == pytest.approx(1000, rel=0.02)
    assert parts["weekday"][1] == pytest.approx(1000 * (WEEK[forecast.days.weekday] - 1), abs=20)
    holiday = (date(2024, 5, 6) - made.end).days
    assert parts["holiday"][1, holiday] == pytest.approx(-240, abs=30)
    assert parts["holiday"][1, holiday + 7] == 0
    assert parts["recent_trend"][0, 0] > 80 > 25 > abs(parts["recent_trend"][2, 0])
    assert np.argwhere(parts["adjustment"]).tolist() == [[2, 6]]
    assert np.abs(parts["blending"]).max() < 25
