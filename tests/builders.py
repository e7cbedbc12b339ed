"""Records made in memory, for tests below the command line."""

import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import strategies as st

from forecaster.core.calendar import Calendar
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.record import Record
from forecaster.forecasting.issue import forecast_days, issue_forecast
from forecaster.forecasting.members import Members
from forecaster.models.protocol import Context
from forecaster.settings import Settings
from forecaster.settings.models import Forecasting, HierSTT, Hourly
from forecaster.settings.sources import Source
from forecaster.store.cache import Cache

CALENDAR = Calendar("GB", "ENG", "Europe/London")
FIRST = date(2022, 1, 3)
WEEK = np.array([1.2, 1.05, 1.0, 1.0, 1.0, 0.85, 0.9])
QUICK = HierSTT(full_steps=4, nightly_steps=1)
QUICK_HOURS = Hourly(full_steps=3, nightly_steps=1)
NETWORK = Hierarchy.of(("region", "site"), None, [("N", "A"), ("N", "B"), ("S", "C")])
ONE_SITE = Hierarchy.of(("site",), None, [("A",)])


@st.composite
def hierarchies(draw):
    """One to three levels, with or without a category; names repeat across levels."""
    levels = ("area", "region", "site")[draw(st.integers(0, 2)) :]
    category = draw(st.sampled_from([None, "triage"]))
    path = st.tuples(*[st.sampled_from("ABC")] * (len(levels) + bool(category)))
    return Hierarchy.of(levels, category, draw(st.sets(path, min_size=1, max_size=6)))


def record(tree=NETWORK, days=120, size=100, seed=0, hourly=False, shock=0.0, first=FIRST):
    """Poisson counts with a weekly pattern. `size` is daily arrivals, for all or per series."""
    random = np.random.default_rng(seed)
    rates = np.reshape(size, (-1, 1)) * WEEK[CALENDAR.days(first, days).weekday]
    rates = np.broadcast_to(rates, (len(tree.series), days)) * random.lognormal(0, shock, days)
    hours = CALENDAR.hours(first, days)
    schema = {"series": pl.Int64, "arrival": hours.times.dtype, "departure": hours.times.dtype}
    counts = random.poisson(rates).astype(np.float32)
    made = Record(tree, CALENDAR, first, counts, None, (), pl.DataFrame(schema=schema))
    if not hourly:
        return made
    shape = hours.shares(1.2 - np.cos(2 * np.pi * (hours.clock - 3) / 24))
    by_hour = random.poisson(rates[:, hours.day] * shape).astype(np.float32)
    return replace(made, daily=counts * np.nan, hourly=by_hour)


def history(made=None, **options):
    made = made or record(**options)
    return made.as_of(made.end)


def context(unit="day", hierstt=QUICK, clock=time.monotonic, hourly=QUICK_HOURS):
    return Context(unit, 29, 0, hierstt, hourly, clock)


def settings(hierstt=QUICK, paths=400, hourly=QUICK_HOURS):
    source = Source(name="s", path=Path(), kind="visits", time="t", fixed={"site": "A"})
    return Settings(
        **vars(CALENDAR),
        levels=("site",),
        sources=(source,),
        hierstt=hierstt,
        hourly=hourly,
        forecast=Forecasting(paths=paths),
    )


def members(made, cache=None, **options):
    found = settings(**options)
    return Members(made, found, forecast_days(found), cache or Cache())


def forecast(made, issue=None, models=("structural",)):
    return issue_forecast(members(made), issue or made.end, models)
