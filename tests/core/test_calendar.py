from datetime import date

import numpy as np
import pytest

from forecaster.core.calendar import Calendar
from forecaster.errors import InputError


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/London", date(2024, 3, 31), 23),
        ("Europe/London", date(2024, 10, 27), 25),
        ("America/Santiago", date(2024, 9, 8), 23),  # Its midnight is skipped.
        ("Asia/Kolkata", date(2024, 3, 31), 24),
    ],
)
def test_a_day_has_its_elapsed_hours(zone, day, hours):
    grid = Calendar("GB", None, zone).hours(day, 2)
    assert np.bincount(grid.day).tolist() == [hours, 24]
    assert grid.repeated.sum() == (hours == 25)


def test_weekends_and_holidays_are_the_places_own():
    israel = Calendar("IL", None, "Asia/Jerusalem").days(date(2024, 1, 1), 7)
    assert israel.weekend.tolist() == [False] * 4 + [True, True, False]
    wales = Calendar("GB", "WLS", "Europe/London").days(date(2023, 12, 31), 100)
    assert wales.holiday[wales.dates == date(2024, 4, 1)] == ["Easter Monday"]


@pytest.mark.parametrize("place", [("XX", None), ("GB", "WALES")])
def test_an_unknown_place_is_refused(place):
    with pytest.raises(InputError, match=place[1] or place[0]):
        Calendar(*place, "UTC")
