from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from forecaster.staffing.occupancy import occupancy
from forecaster.staffing.stays import assumed_curve, stay_curves
from tests import builders


def history_with(stay_hours, days=30):
    """Visits at random times, with the given stays; NaN is a departure never recorded."""
    made = builders.record(builders.ONE_SITE, days)
    minutes = np.random.default_rng(0).integers(0, days * 1440, len(stay_hours))
    visits = pl.DataFrame({"at": minutes, "stay": np.multiply(stay_hours, 60)}, nan_to_null=True)
    arrival = builders.CALENDAR.midnight(made.first) + pl.duration(minutes="at")
    departure = arrival + pl.duration(minutes=pl.col("stay").fill_nan(None).cast(int))
    return builders.history(
        replace(made, visits=visits.select(series=0, arrival=arrival, departure=departure))
    )


def test_the_learned_curve_is_that_of_the_stays():
    curves = stay_curves(history_with(np.random.default_rng(1).gamma(2, 2.5, 40_000)), 1)
    assert curves.learned.all()
    np.testing.assert_allclose(curves.present[0].mean(axis=0), assumed_curve(5), atol=0.012)
    assert assumed_curve(5).sum() == pytest.approx(5, rel=0.01)


def test_open_stays_are_censored_not_dropped():
    history = history_with(np.random.default_rng(1).exponential(10, 30_000), days=3)
    assert history.visits["departure"].null_count() > 3000
    assert stay_curves(history, 1).present[0].sum(axis=1).mean() == pytest.approx(10, rel=0.03)


def test_impossible_stays_are_set_aside_and_counted():
    history = history_with([2.0] * 500 + [-3.0] * 7)
    curves = stay_curves(history, 9)
    assert curves.set_aside.tolist() == [7]
    assert curves.present[0].sum(axis=1).mean() == pytest.approx(2, abs=0.05)


def test_without_departures_the_setting_is_used():
    curves = stay_curves(history_with([np.nan] * 500), 3)
    assert not curves.learned.any()
    assert curves.present[0, 12].sum() == pytest.approx(3, rel=0.02)


def test_occupancy_agrees_with_following_each_patient():
    random, paths = np.random.default_rng(0), 4000
    earlier, rates = np.full(24, 6.0), 8 + 6 * np.sin(np.arange(30) / 4)
    arrivals = random.poisson(rates[:, None], (30, paths))
    curves = np.tile(assumed_curve(4), (24, 1))
    drawn = occupancy(earlier, arrivals, np.arange(54) % 24, curves, random)

    followed = np.empty((30, paths))
    checks = np.arange(30)[:, None] + 0.5
    for path in range(paths):
        hour = np.repeat(np.arange(-24, 30), np.append(earlier, arrivals[:, path]).astype(int))
        start = hour + random.random(len(hour))
        followed[:, path] = (
            (start <= checks) & (start + random.gamma(2, 2, len(hour)) > checks)
        ).sum(1)
    np.testing.assert_allclose(drawn.mean(axis=1), followed.mean(axis=1), rtol=0.02)
    np.testing.assert_allclose(drawn.std(axis=1), followed.std(axis=1), rtol=0.06)


def test_departures_that_are_never_recorded_do_not_lengthen_stays():
    random = np.random.default_rng(1)
    stays = np.where(random.random(20_000) < 0.3, np.nan, random.gamma(2, 2, 20_000))
    curves = stay_curves(history_with(stays), 9)
    assert curves.present[0].sum(axis=1).mean() == pytest.approx(4, rel=0.03)
