from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from forecaster.core.paths import draw
from forecaster.forecasting.issue import issue_forecast
from forecaster.forecasting.update import update
from forecaster.staffing.census import census
from forecaster.staffing.crowding import Crowding
from forecaster.staffing.occupancy import Occupancy
from forecaster.staffing.outlook import model_occupancy
from forecaster.staffing.stays import assumed_curve, stay_curves
from tests import builders

RATES = 12 - 8 * np.cos((np.arange(24) - 3) / 24 * 2 * np.pi)
AUTUMN = date(2022, 10, 31)  # The clocks do not change for 146 days.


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
    curves = stay_curves(history_with(np.random.default_rng(1).gamma(2, 2.5, 40_000)), [1])
    assert curves.learned.all()
    np.testing.assert_allclose(curves.present[0].mean(axis=0), assumed_curve(5), atol=0.012)
    assert assumed_curve(5).sum() == pytest.approx(5, rel=0.01)


def test_open_stays_are_censored_not_dropped():
    history = history_with(np.random.default_rng(1).exponential(10, 30_000), days=3)
    assert history.visits["departure"].null_count() > 3000
    assert stay_curves(history, [1]).present[0].sum(axis=1).mean() == pytest.approx(10, rel=0.03)


def test_impossible_stays_are_set_aside_and_counted():
    history = history_with([2.0] * 500 + [-3.0] * 7)
    curves = stay_curves(history, [9])
    assert curves.set_aside.tolist() == [7]
    assert curves.present[0].sum(axis=1).mean() == pytest.approx(2, abs=0.05)


def test_without_departures_the_setting_is_used():
    curves = stay_curves(history_with([np.nan] * 500), [3])
    assert not curves.learned.any()
    assert curves.present[0, 12].sum() == pytest.approx(3, rel=0.02)


def simulated(days=130, seed=0, bad_days=0.0):
    """A record of patients followed one by one, whose stays are longer at night."""
    random, made = (
        np.random.default_rng(seed),
        builders.record(builders.ONE_SITE, days, first=AUTUMN),
    )
    hour, came, left = patients(random, days * 24, bad_days)
    start = builders.CALENDAR.midnight(made.first)
    visits = pl.DataFrame({"arrival": came, "departure": left}).select(
        pl.lit(0, pl.Int64).alias("series"),
        *(
            (start + pl.duration(seconds=(pl.col(c) * 3600).cast(int))).alias(c)
            for c in ("arrival", "departure")
        ),
    )
    hourly = np.bincount(hour, minlength=days * 24)[None].astype(np.float32)
    return replace(made, daily=made.daily * np.nan, hourly=hourly, visits=visits), came, left


def patients(random, hours, bad_days=0.0):
    hour = np.repeat(np.arange(hours), random.poisson(np.resize(RATES, hours)))
    came = hour + random.random(len(hour))
    slow = random.lognormal(0, bad_days, hours // 24)[hour // 24]
    return hour, came, came + random.gamma(2, np.where(hour % 24 < 6, 3, 2)) * slow


def present(came, left, hours):
    checks = np.arange(hours) + 0.5
    return np.searchsorted(np.sort(came), checks) - np.searchsorted(np.sort(left), checks)


def forecast_paths(made, issue, hour=0):
    members = builders.members(made, paths=2000)
    history = made.during(members.history(issue), hour)
    forecast = update(members, issue_forecast(members, issue, ("structural",)), history)
    occupancy = model_occupancy(history, forecast, {("A",): members.settings.staffing})[1]
    return occupancy, occupancy.draw(next(draw(forecast, 7)))[0]


def test_occupancy_agrees_with_following_each_patient():
    """Given the true rates and no shocks, so that only the stays and the thinning are on trial."""
    history = builders.history(made := simulated()[0])
    forecast, rates = builders.forecast(made), np.tile(RATES, 29)[None]
    none = {name: 0 * getattr(forecast.spread, name) for name in ("daily", "hourly")}
    forecast = replace(
        forecast,
        rates=forecast.hours.by_day(rates[:, :-1]),
        hour_shares=forecast.hours.shares(rates[:, :-1]),
        spread=replace(forecast.spread, **none),
        paths=2000,
    )
    calm = Crowding(np.zeros(1), np.ones(1, bool), 0)
    occupancy = Occupancy.of(history, forecast, stay_curves(history, [1]), calm)
    paths = occupancy.draw(next(draw(forecast, 7)))[0]
    followed = present(*patients(np.random.default_rng(1), 24 * 2001)[1:], 24 * 2001)[24:].reshape(
        -1, 24
    )
    days = paths[24:].reshape(6, 24, -1).transpose(0, 2, 1).reshape(-1, 24)
    np.testing.assert_allclose(paths.mean(axis=1), occupancy.mean[0, :168], rtol=0.02)
    np.testing.assert_allclose(days.mean(axis=0), followed.mean(axis=0), rtol=0.04)
    np.testing.assert_allclose(days.std(axis=0), followed.std(axis=0), rtol=0.06)
    # A shift's fullest hour depends on how the hours go together.
    peaks = [np.percentile(d[:, 7:19].max(axis=1), [50, 85]) for d in (days, followed)]
    np.testing.assert_allclose(*peaks, rtol=0.04)


@pytest.mark.parametrize("hour", [0, 12])
def test_it_starts_from_the_patients_who_are_still_there(hour):
    made, came, left = simulated(40)
    issue = made.end - timedelta(1)
    now = builders.CALENDAR.midnight(issue) + timedelta(hours=hour)
    last_hours = pl.col("arrival").is_between(now - timedelta(hours=8), now)
    stuck = pl.when(~last_hours).then("departure").alias("departure")
    usual, crowded = (
        forecast_paths(replace(made, visits=visits), issue, hour)[1]
        for visits in (made.visits, made.visits.with_columns(stuck))
    )
    actual = present(came, left, 40 * 24)[hour - 24]
    assert (
        usual[0].mean() == pytest.approx(actual, abs=8) and usual[0].std() < 0.7 * usual[24].std()
    )
    assert crowded[0].mean() > 1.4 * usual[0].mean()

    finished = made.visits.filter(pl.col("departure") < now)
    assert forecast_paths(replace(made, visits=finished), issue, hour)[1][0].mean() > 0.7 * actual


def test_ranges_cover_real_occupancy_when_stays_lengthen_on_bad_days():
    made, came, left = simulated(138, bad_days=0.25)
    occupancy, paths = forecast_paths(made, made.end)
    _, *others = patients(np.random.default_rng(1), 24 * 1000, 0.25)
    planned = np.percentile(paths[72:96], 85, axis=1)
    assert occupancy.crowding.calibrated.all()
    assert (present(*others, 24 * 1000).reshape(-1, 24) <= planned).mean() == pytest.approx(
        0.86, abs=0.04
    )
    counted = census(builders.history(made))[0, 24:-1]
    np.testing.assert_allclose(counted, present(came, left, 138 * 24)[24:-1], atol=1)


def test_departures_that_are_never_recorded_do_not_lengthen_stays():
    random = np.random.default_rng(1)
    stays = np.where(random.random(20_000) < 0.3, np.nan, random.gamma(2, 2, 20_000))
    curves = stay_curves(history_with(stays), [9])
    assert curves.present[0].sum(axis=1).mean() == pytest.approx(4, rel=0.03)
