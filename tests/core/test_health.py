from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from forecaster.core.health import State
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.plans import Event, Plans
from forecaster.errors import InputError
from tests.builders import FIRST, ONE_SITE, history, record


def unusual(counts, site=0):
    return {int(t): State(counts.state[site, t]) for t in np.flatnonzero(counts.state[site])}


@pytest.mark.parametrize("hourly", [False, True])
@pytest.mark.parametrize("size", [3, 40, 900])
def test_a_sound_feed_is_all_observed(size, hourly):
    found = history(days=400, size=size, hourly=hourly, shock=0.08)
    assert found.observed[:, 2:].all()


def test_absent_days_are_missing_and_no_dip_in_the_total():
    made = record()
    whole = history(made).filled[0, 50:55]
    made.daily[0, 50:55] = np.nan
    found = history(made)
    assert unusual(found.daily) == dict.fromkeys(range(50, 55), State.MISSING)
    np.testing.assert_allclose(found.filled[0, 50:55], whole, rtol=0.1)
    assert found.weight[0, 50] == pytest.approx(2 / 3, abs=0.03)
    assert np.isnan(found.actual[0, 50:55]).all()


def test_zeros_and_fractions_are_faults_but_a_snow_day_is_not():
    made = record(size=300)
    made.daily[0, [30, 31, 60, 90]] *= [0, 0, 0.15, 0.5]
    assert unusual(history(made).daily) == dict.fromkeys([30, 31, 60], State.SUSPECT)


def test_a_part_loaded_last_day_is_incomplete():
    made = record(size=300, days=100)
    made.daily[0, -1] *= 0.55
    found = history(made)
    assert unusual(found.daily) == {99: State.INCOMPLETE}
    assert found.stale_days.tolist() == [1, 0, 0]


def test_a_busy_category_without_a_row_makes_the_day_incomplete():
    tree = Hierarchy.of(("site",), "triage", [("A", "1"), ("A", "2"), ("A", "3")])
    made = record(tree, size=[0.5, 90, 120])
    made.daily[0, 40] = made.daily[1, 50] = np.nan
    found = history(made)
    assert unusual(found.daily) == {50: State.INCOMPLETE}
    assert found.actual[0, 40] == 0


def test_hours_without_rows_are_zero_unless_the_silence_is_too_long():
    made = record(ONE_SITE, 60, size=60, hourly=True)
    made.hourly[made.hourly == 0] = np.nan
    made.hourly[0, 24 * 30 + 9 : 24 * 30 + 20] = np.nan
    found = history(made)
    assert unusual(found.daily) == {30: State.INCOMPLETE}
    assert (found.hourly.state[0, 24 * 30 + 9 : 24 * 30 + 20] == State.MISSING).all()
    assert (found.actual_hours == 0).sum() > 100


def test_an_extract_taken_in_the_evening_leaves_its_last_day_incomplete():
    made = record(ONE_SITE, 60, size=200, hourly=True)
    made.hourly[0, -3:] = np.nan
    assert unusual(history(made).daily) == {59: State.INCOMPLETE}


def test_before_opening_is_not_zero():
    made = record()
    made.daily[0, :110] = np.nan
    found = history(made)
    assert unusual(found.daily) == dict.fromkeys(range(110), State.OUTSIDE)
    assert found.filled[0, :100].mean() == pytest.approx(300, rel=0.05)


def test_a_closure_is_neither_a_fault_nor_stale():
    made = record()
    made.daily[0, -40:] = 0
    closure = Event("closure", ("N", "A"), FIRST + timedelta(80), made.end, "Works")
    found = history(replace(made, plans=Plans((closure,))))
    assert unusual(found.daily) == dict.fromkeys(range(80, 120), State.CLOSED)
    assert not found.stale_days.any()


def test_a_silent_site_is_stale_and_then_leaves():
    made = record()
    made.daily[0, -5:] = made.daily[1, -40:] = np.nan
    found = history(made)
    assert found.hierarchy.sites == (("N", "A"), ("S", "C"))
    assert found.stale_days.tolist() == [5, 0]
    assert found.inactive == {("N", "B"): FIRST + timedelta(79)}


def test_data_that_ended_long_ago_is_refused_with_its_last_date():
    made = record()
    with pytest.raises(InputError, match=str(made.end - timedelta(1))):
        made.as_of(made.end + timedelta(60))


def test_a_closure_revives_no_site_and_hides_no_staleness():
    made = record()
    made.daily[0, -60:] = made.daily[1, -5:] = np.nan
    yesterday = made.end - timedelta(1)
    made = replace(made, plans=Plans((Event("closure", (), yesterday, yesterday),)))
    found = history(made)
    assert list(found.inactive) == [("N", "A")]
    assert found.stale_days.tolist() == [4, 0]


@pytest.mark.parametrize(("share", "days"), [(0.2, 13), (0.05, 25)])
def test_a_trickle_does_not_soon_become_the_truth(share, days):
    made = record(size=300)
    made.daily[0, -days:] *= share
    assert unusual(history(made).daily) == dict.fromkeys(range(120 - days, 120), State.SUSPECT)


def test_a_busy_category_missing_from_a_log_is_no_quiet_day():
    tree = Hierarchy.of(("site",), "unit", [("A", "adult"), ("A", "child")])
    made = record(tree, 60, hourly=True)
    made.hourly[0, -240:] = np.nan
    found = history(made)
    assert unusual(found.daily) == dict.fromkeys(range(50, 60), State.INCOMPLETE)
    assert np.isnan(found.actual_hours[:, -240:]).all()


def test_a_tiny_daily_feed_that_never_says_zero_means_zero_by_no_row():
    made = record(ONE_SITE, 300, size=1.2)
    mean = made.daily.mean()
    made.daily[made.daily == 0] = np.nan
    assert np.nanmean(history(made).actual) == pytest.approx(mean, rel=0.03)


def test_a_mistyped_count_is_suspect():
    made = record()
    made.daily[0, -4] = 9999
    assert unusual(history(made).daily) == {116: State.SUSPECT}


@pytest.mark.parametrize("hourly", [False, True])
def test_a_year_of_zeros_before_opening_hides_neither_sound_days_nor_faults(hourly):
    made = record(days=500, hourly=hourly)
    counts, per_day = (made.hourly, 24) if hourly else (made.daily, 1)
    counts[0, : 400 * per_day] = counts[0, 420 * per_day : 421 * per_day] = 0
    found = history(made)
    assert found.observed[0, 401:].sum() >= 96 and not found.observed[0, 420]
