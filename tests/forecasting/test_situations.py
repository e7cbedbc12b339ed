"""What the forecast does when sites change, or history is odd."""

from datetime import date, timedelta

import numpy as np
import pytest

from forecaster.core.hierarchy import Hierarchy
from forecaster.core.ranges import read_ranges
from tests import builders


def levels(made):
    return builders.forecast(made).daily[:, :28].mean(axis=1)


@pytest.mark.parametrize("days_ago", [8, 14, 60])
def test_a_site_that_doubles_is_followed_and_its_neighbours_are_not_moved(days_ago):
    made = builders.record(days=500)
    made.daily[0, -days_ago:] *= 2
    assert levels(made) == pytest.approx([200, 100, 100], rel=0.07)


def test_a_site_that_splits_in_two_is_followed_within_two_weeks():
    made = builders.record(days=500, size=[120, 80, 100])
    made.daily[0, :-14] += made.daily[1, :-14]
    made.daily[1, :-14] = np.nan
    assert levels(made) == pytest.approx([120, 80, 100], rel=0.07)


@pytest.mark.parametrize("size", [3, 20, 100, 2000])
def test_noise_and_a_winter_wave_are_no_level_shift(size):
    made = builders.record(days=1500, size=size, shock=0.05)
    made.daily[:] = np.rint(
        made.daily * (1 + 0.4 * np.exp(-(((np.arange(1500) % 365 - 300) / 20) ** 2)))
    )
    assert builders.history(made).shifts == []


def test_a_stale_site_is_still_forecast_from_the_issue_date():
    made = builders.record(days=210, size=400, shock=0.03)
    made.daily[0, -5:] = np.nan
    forecast = builders.forecast(made)
    assert forecast.days.first == made.end
    np.testing.assert_allclose(forecast.daily[0, :7], 400 * builders.WEEK, rtol=0.06)


@pytest.mark.parametrize("years_ago", [1, 2])
def test_a_pandemic_is_not_learned_as_a_season(years_ago):
    made = builders.record(days=1520, size=500, first=date(2017, 1, 2))
    since = np.arange(1520) - (1520 - 365 * years_ago + 5)
    made.daily[:] = np.rint(made.daily * np.interp(since, [0, 8, 40, 150], [1, 0.45, 0.5, 1]))
    weeks = builders.forecast(made).daily[:, :28].sum(axis=0).reshape(4, 7).mean(axis=1)
    assert weeks == pytest.approx(1500, rel=0.04)


def test_zeros_a_lone_site_and_a_shared_name_all_work():
    tree = Hierarchy.of(
        ("region", "site"), None, [("East", "East"), ("West", "A"), ("West", "Zero")]
    )
    forecast = builders.forecast(builders.record(tree, 200, [100, 50, 0]), models=())
    assert not forecast.fallbacks
    assert forecast.daily.mean(axis=1) == pytest.approx([100, 50, 0], rel=0.05, abs=0.05)
    ranges = read_ranges(forecast, 28, 0).daily
    np.testing.assert_array_equal(ranges[tree.index["East",]], ranges[tree.index["East", "East"]])


def test_a_new_site_gets_a_95_percent_range_from_its_peers_errors():
    made = builders.record(days=300, size=400, shock=0.1)
    made.daily[0, :-10] = np.nan
    forecast = builders.forecast(made, made.end - timedelta(1))
    low, *_, high = read_ranges(forecast, 7, 0).daily[made.hierarchy.index["N", "A"]].mean(axis=0)
    assert forecast.spread.days_calibrated
    assert 0.4 < (high - low) / 400 < 0.9  # The truth's own range is 0.44 wide.


def test_a_shift_in_one_category_leaves_the_other_alone():
    tree = Hierarchy.of(("site",), "unit", [("A", "adult"), ("A", "child")])
    made = builders.record(tree, 300)
    made.daily[0, -14:] *= 3
    assert levels(made) == pytest.approx([300, 100], rel=0.07)
