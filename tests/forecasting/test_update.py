"""Forecasts issued during the day, and the ranges of hours and their spans."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from forecaster.core.paths import draw
from forecaster.core.ranges import P10, P90, read_ranges, read_spans
from forecaster.demo.network import generate
from forecaster.forecasting import adapt
from forecaster.forecasting.issue import issue_forecast
from forecaster.forecasting.update import update
from forecaster.models.hourly.ridge import Ridge
from forecaster.models.registry import MODELS
from tests import builders


def at(made, day, hour, models=("structural",), members=None):
    members = members or builders.members(made)
    morning = issue_forecast(members, day, models)
    return morning, update(members, morning, made.during(members.history(day), hour))


@pytest.mark.parametrize("name", [name for name, entry in MODELS.items() if "hour" in entry.units])
def test_an_update_adds_up_and_reads_nothing_from_its_issue_time_on(name):
    # The clocks go back on the last day, and one site has daily counts alone.
    made, day = builders.record(days=59, hourly=True, first=date(2022, 9, 2)), date(2022, 10, 30)
    made.daily[2], made.hourly[2] = 100, np.nan
    members = builders.members(made)
    _, whole = at(made, day, 12, (name,), members)
    cut = replace(made, hourly=made.hourly[:, :-12].copy())
    _, short = at(cut, day, 12, (name,), members)
    assert whole.model == name and whole.start == 13
    np.testing.assert_array_equal(whole.hourly, short.hourly)
    np.testing.assert_array_equal(whole.hourly[:2, :13], made.hourly[:2, -25:-12])
    np.testing.assert_allclose(whole.hours.by_day(whole.hourly), whole.daily)
    drawn = next(draw(whole, 1))
    np.testing.assert_array_equal(drawn.hourly.sum(axis=1), drawn.daily[:, 0])
    assert (drawn.hourly[0, :13] == whole.hourly[0, :13, None]).all()


@pytest.mark.parametrize("shock", [0, 0.2])
def test_a_busy_morning_counts_for_as_much_as_past_mornings_did(shock):
    made = builders.record(days=200, size=600, hourly=True, shock=shock)
    members, day = builders.members(made), made.end - timedelta(1)
    usual = issue_forecast(members, day, ("structural",)).hourly
    made.hourly[:, -24:] = np.rint(1.3 * usual[:, :24])
    _, noon = at(made, day, 12, members=members)
    rise = noon.hourly[:, 14:24].sum() / usual[:, 14:24].sum()
    assert 1.22 < rise < 1.3 if shock else 1 <= rise < 1.15


def test_a_feed_that_stopped_during_the_morning_is_not_a_quiet_day():
    made = builders.record(days=100, size=600, hourly=True, shock=0.2)
    members, day = builders.members(made), made.end - timedelta(1)
    made.hourly[:, -24:] = np.rint(issue_forecast(members, day, ("structural",)).hourly[:, :24])
    made.hourly[0, -16:], made.hourly[0, -17] = np.nan, 1
    made.hourly[1, -24:] = 0
    morning, noon = at(made, day, 12, members=members)
    assert np.isfinite(noon.arrived).sum(axis=1).tolist() == [7, 0, 12]
    np.testing.assert_allclose(noon.daily, morning.daily, rtol=0.02)


def test_an_update_trains_nothing_even_after_revisions_and_leaves_the_morning(project, monkeypatch):
    visits = generate(1, 62, 0, date(2023, 3, 6)).visits
    midnight = builders.CALENDAR.midnight(date(2023, 3, 5))
    project.init(visits.filter(pl.col("arrival") < midnight).slice(1))
    morning = project.run("2023-03-05", model="ridge")
    before = {path: path.read_bytes() for path in morning.rglob("*.*")}

    project.write(visits)
    monkeypatch.setattr(Ridge, "learn", lambda *_: pytest.fail("a model was trained"))
    project.run("2023-03-05T12:00", model="ridge")
    noon = morning.with_name("2023-03-05T1200")
    hourly, daily = (pl.read_parquet(noon / f"{name}.parquet") for name in ("hourly", "daily"))
    assert hourly["time"].min() == hourly["issued"][0] == midnight + timedelta(hours=12)
    assert hourly["time"].n_unique() == 168 and set(hourly["model"]) == {"ridge"}
    arrived = visits["arrival"].is_between(midnight, hourly["issued"][0], "left").sum()
    assert daily["mean"][0] == pytest.approx(arrived + hourly["mean"][:12].sum())
    project.run("2023-03-05T01:00", model="ridge")
    night = pl.read_parquet(morning.with_name("2023-03-05T0100") / "staffing.parquet")
    assert night.select("date", "shift", "hours").row(0) == (date(2023, 3, 4), "night", 6)
    assert (noon / "occupancy.csv").exists() and not (noon / "mail").exists()
    assert {path: path.read_bytes() for path in morning.rglob("*.*")} == before


@pytest.mark.parametrize("lasting", [0, 0.85])
def test_shift_totals_are_covered_whether_or_not_busy_hours_come_together(lasting):
    random, made = np.random.default_rng(0), builders.record(builders.ONE_SITE, 720, hourly=True)
    shocks = lfilter(
        [np.sqrt(1 - lasting**2)], [1, -lasting], random.normal(0, 0.2, made.hourly.shape)
    )
    made.hourly[:] = random.poisson(80 * np.exp(shocks))
    members, inside = builders.members(made), []
    shifts = [range(start, start + 8) for start in range(7, 320, 8)]
    for day in range(200, 700, 14):
        forecast = issue_forecast(members, made.first + timedelta(day), ("structural",))
        hours = made.hourly[0, len(builders.CALENDAR.hours(made.first, day)) :]
        low, high = read_spans(forecast, shifts, (10, 90))[0].T
        actual = np.array([hours[span].sum() for span in shifts])
        inside.append((low <= actual) & (actual <= high))
    assert np.mean(inside) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("unit", ["daily", "hourly"])
def test_a_run_of_misses_widens_that_sites_ranges_and_no_others(unit, monkeypatch):
    made = builders.record(days=300, size=600, hourly=True)
    swing = np.arange(168) // (24 if unit == "daily" else 1) % 2
    made.hourly[0, -168:] = np.rint(made.hourly[0, -168:] * (0.6 + 0.8 * swing))
    widths = []
    for gain in (adapt.GAIN, 0):
        monkeypatch.setattr(adapt, "GAIN", gain)
        ranges = getattr(read_ranges(builders.forecast(made), 3, 72), unit)[-3:]
        widths.append((ranges[..., P90] - ranges[..., P10]).mean(axis=1))
    surging, *_, elsewhere = np.divide(*widths)
    assert surging > 1.2 and elsewhere < 1.1
