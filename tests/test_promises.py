"""It adds up, it does not look ahead, and its ranges are honest: over generated hierarchies."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

from forecaster.core.covariates import Covariate
from forecaster.core.paths import draw
from forecaster.core.plans import Event, Plans
from forecaster.core.ranges import P10, P90, PERCENTILES, by_week, read_ranges
from forecaster.core.tables import daily_table, hourly_table
from forecaster.demo.network import generate
from forecaster.forecasting.issue import issue_forecast
from tests import builders
from tests.builders import hierarchies
from tests.project import Project

seeds = st.integers(0, 1000)
# Forecasts from these records run across the spring and the autumn clock change.
starts = st.sampled_from([date(2022, 1, 10), date(2022, 8, 14)])


def untidy(tree, seed, first, days=75):
    """Series from empty to large, with hours at some sites only, gaps and a closure."""
    random = np.random.default_rng(seed)
    size = random.choice([0, 0.5, 8, 150], len(tree.series))
    made = builders.record(tree, days, size, seed, hourly=True, shock=0.05, first=first)
    daily_only = (random.random(len(tree.sites)) < 0.3)[tree.site_of]
    made.daily[daily_only] = builders.CALENDAR.hours(first, days).by_day(made.hourly)[daily_only]
    made.hourly[daily_only] = np.nan
    gap = random.integers(0, days - 3)
    made.daily[tree.series_of(0), gap : gap + 3] = np.nan
    made.hourly[tree.series_of(0), 24 * gap : 24 * gap + 60] = np.nan
    closure = Event(
        "closure", tree.sites[-1], made.end + timedelta(3), made.end + timedelta(4), "Works"
    )
    return replace(made, plans=Plans((closure,)))


def assert_children_sum_to_parents(tree, by_node):
    sums = np.zeros_like(by_node)
    np.add.at(sums, tree.parent[1:], by_node[1:])
    parents = slice(0, tree.series_rows.start)
    np.testing.assert_allclose(sums[parents], by_node[parents], atol=1e-6)


@given(hierarchies(), seeds, starts)
def test_means_paths_and_printed_numbers_add_up(tree, seed, first):
    forecast = builders.forecast(untidy(tree, seed, first), models=("structural", "weekday-mean"))
    assert not forecast.fallbacks
    ranges = read_ranges(forecast, 28, 168)
    means = daily_table(forecast, ranges)["mean"].to_numpy().reshape(len(tree.nodes), 28)
    assert_children_sum_to_parents(tree, means)
    np.testing.assert_allclose(forecast.hours.by_day(forecast.hourly), forecast.daily, atol=1e-9)

    whole = tree.whole_numbers(means)
    assert_children_sum_to_parents(tree, whole)
    assert np.abs(whole - means).max() < 1

    drawn = list(draw(forecast, 8))
    daily, hourly = np.vstack([d.daily for d in drawn]), np.vstack([d.hourly for d in drawn])
    by_day = np.add.reduceat(hourly, forecast.hours.day_starts[:8], axis=1)
    np.testing.assert_array_equal(by_day, daily[:, :8])
    for paths, published in (
        (daily[:, :28], ranges.daily),
        (by_week(daily), ranges.weekly),
        (hourly[:, :168], ranges.hourly),
    ):
        summed = np.percentile(tree.sum_up(paths), PERCENTILES, axis=-1, method="inverted_cdf")
        np.testing.assert_array_equal(np.moveaxis(summed, 0, -1), published)
        assert (published >= 0).all() and (np.diff(published) >= 0).all()
    assert not ranges.daily[tree.site_rows][-1, 3:5].any()


@given(hierarchies(), seeds, starts, st.integers(30, 70))
def test_nothing_from_the_issue_time_on_changes_a_forecast(tree, seed, first, day):
    made, issue = untidy(tree, seed, first), first + timedelta(day)
    hour = len(builders.CALENDAR.hours(first, day))
    waits = np.random.default_rng(seed).normal(size=(len(tree.sites), 75))
    made = replace(made, covariates=(Covariate("wait", False, tree.sites, waits),))
    past = Covariate("wait", False, tree.sites, waits[:, :day].copy())
    cut = replace(
        made,
        covariates=(past,),
        daily=made.daily[:, :day].copy(),
        hourly=made.hourly[:, :hour].copy(),
    )
    made.daily[:, day:], made.hourly[:, hour:] = 5000, 900

    assert made.fingerprint(issue, 29) == cut.fingerprint(issue, 29)
    tables = []
    for source in (made, cut):
        forecast = builders.forecast(source, issue, ("structural", "seasonal-naive"))
        ranges = read_ranges(forecast, 28, 48)
        tables.append((daily_table(forecast, ranges), hourly_table(forecast, ranges)))
    for whole, short in zip(*tables, strict=True):
        assert_frame_equal(whole, short, check_exact=True)


def test_cutting_the_visit_log_changes_no_table_of_the_default_run(tmp_path):
    issue, end = date(2023, 10, 25), date(2023, 11, 15)
    now = builders.CALENDAR.midnight(issue)
    visits = generate(3, 175, 0, end).visits
    visits = visits.filter((pl.col("site") != "Kingsmoor") | (pl.col("arrival") >= now))
    cut = visits.filter(pl.col("arrival") < now).with_columns(
        departure=pl.when(pl.col("departure") < now).then("departure")
    )
    outputs = []
    for name, log in (("whole", visits), ("cut", cut)):
        project = Project(tmp_path / name)
        project.init(log)
        project.add("[hierstt]\nfull_steps = 3")
        outputs.append(project.run(issue, "--no-email", model=None))
    for table in ("daily.csv", "hourly.csv", "staffing.csv", "occupancy.csv"):
        assert (outputs[0] / table).read_text() == (outputs[1] / table).read_text()
    assert set(pl.read_csv(outputs[0] / "daily.csv")["model"]) == {"blend"}


def coverage(actual, ranges):
    """Per node and time: 1 inside the 80% range, and a half on its end."""
    return (np.sign(actual - ranges[..., P10]) + np.sign(ranges[..., P90] - actual)) / 2


@settings(max_examples=5)
@given(hierarchies(), seeds, st.sampled_from([0.0, 0.06, 0.15]))
def test_80_percent_ranges_hold_about_80_percent_at_every_level_and_lead(tree, seed, shock):
    size = np.random.default_rng(seed).choice([30, 200, 1500], len(tree.series))
    made = builders.record(tree, 1000, size, seed, shock=shock)
    members, inside = builders.members(made), []
    for day in range(350, 970, 13):
        forecast = issue_forecast(members, made.first + timedelta(day), ("weekday-mean",))
        actual = tree.sum_up(made.daily[:, day : day + 28])
        inside.append(coverage(actual, read_ranges(forecast, 28, 0).daily))
    for depth in range(tree.depths):
        for leads in (slice(0, 10), slice(10, 28)):
            assert np.mean(inside, axis=0)[tree.at(depth), leads].mean() == pytest.approx(
                0.8, abs=0.06
            )


def test_hourly_ranges_widen_to_cover_bursts_within_the_day():
    made = builders.record(days=200, size=500, hourly=True)
    random = np.random.default_rng(1)
    made.hourly[:] = random.poisson(20 * random.lognormal(0, 0.25, made.hourly.shape))
    members, inside = builders.members(made), []
    for day in range(120, 190, 10):
        forecast = issue_forecast(members, made.first + timedelta(day), ("structural",))
        start = len(builders.CALENDAR.hours(made.first, day))
        actual = made.hierarchy.sum_up(made.hourly[:, start : start + 168])
        inside.append(coverage(actual, read_ranges(forecast, 0, 168).hourly))
    assert np.mean(inside, axis=(0, 2)) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("lasting", [0.0, 0.9])
def test_week_totals_are_covered_whether_or_not_surprises_last(lasting):
    random = np.random.default_rng(0)
    made = builders.record(days=1400, size=1000)
    shocks = lfilter([np.sqrt(1 - lasting**2)], [1, -lasting], random.normal(0, 0.08, 1400))
    made.daily[:] = np.rint(made.daily * np.exp(shocks))
    members, inside = builders.members(made), []
    for day in range(400, 1370, 15):
        forecast = issue_forecast(members, made.first + timedelta(day), ("structural",))
        actual = by_week(made.hierarchy.sum_up(made.daily[:, day : day + 28]))
        inside.append(coverage(actual, read_ranges(forecast, 28, 0).weekly))
    assert np.mean(inside) == pytest.approx(0.8, abs=0.07)
