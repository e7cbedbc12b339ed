"""Make up an ED network and every visit to it. No real data goes into this."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from forecaster.core.arrays import Floats
from forecaster.core.calendar import Calendar, Days

TIMEZONE = "Europe/London"
CALENDAR = Calendar("GB", "ENG", TIMEZONE)
REGIONS = ("North", "Central", "South", "East", "West")
SITES = (
    ("Riverside", 310),
    ("Kingsmoor", 240),
    ("Harbour View", 185),
    ("Oakfield", 130),
    ("Castle Hill", 205),
    ("Millbrook", 95),
    ("Fernhill", 55),
    ("Lakeside", 150),
)
TRIAGE_SHARES = np.array([0.012, 0.12, 0.37, 0.41, 0.088])
TRIAGE_STAY_HOURS = np.array([5.0, 5.6, 4.4, 2.7, 1.7])
_WEEKDAYS = np.array([1.12, 1.03, 1.0, 0.99, 0.99, 0.92, 0.95])
_WORKDAY = np.interp(np.arange(24), [0, 4, 6, 10, 15, 18, 24], [2.6, 1.3, 1.5, 7, 5.6, 6.3, 2.6])
_DAY_OFF = np.interp(np.arange(24), [0, 5, 7, 11, 16, 20, 24], [3.4, 1.7, 2, 6.4, 5.7, 5.2, 3.4])


@dataclass(frozen=True)
class Site:
    region: str
    name: str
    daily_arrivals: float


@dataclass(frozen=True)
class Closure:
    site: str
    first: date
    last: date


@dataclass(frozen=True)
class Network:
    """`visits` has arrival, departure, region, site and triage, in local time, by arrival."""

    sites: list[Site]
    closures: list[Closure]
    visits: pl.DataFrame


def generate(sites: int, days: int, seed: int, end: date) -> Network:
    """`days` of visits up to the start of `end`. Patients still present then have no departure."""
    random = np.random.default_rng(seed)
    places = _sites(sites, random)
    smallest = min(places, key=lambda site: site.daily_arrivals).name
    closures = [Closure(smallest, end + timedelta(n), end + timedelta(n + 1)) for n in (-20, 10)]
    first = end - timedelta(days)
    dates, hours = CALENDAR.days(first, days), CALENDAR.hours(first, days)
    shared = _calendar_factor(dates) * _winter_waves(dates, random) * _drift(days, 0.02, random)
    by_region = {region: _drift(days, 0.015, random) for region in REGIONS}
    is_off = (dates.weekend | dates.is_holiday)[hours.day]
    shape = hours.shares(np.where(is_off, _DAY_OFF[hours.clock], _WORKDAY[hours.clock]))

    logs = []
    for site in places:
        daily = site.daily_arrivals * shared * by_region[site.region] * _drift(days, 0.02, random)
        for closure in closures:
            if closure.site == site.name:
                daily[(dates.dates >= closure.first) & (dates.dates <= closure.last)] = 0
        hour = np.repeat(np.arange(len(hours)), random.poisson(daily[hours.day] * shape))
        mix = random.dirichlet(400 * TRIAGE_SHARES + 1)
        triage = random.choice(len(mix), len(hour), p=mix)
        # Stays are longer on busy days and overnight.
        crowding = (daily / site.daily_arrivals)[hours.day[hour]] ** 0.5
        overnight = 1 + 0.15 * np.cos(2 * np.pi * (hours.clock[hour] - 1) / 24)
        stay_hours = (
            TRIAGE_STAY_HOURS[triage] * crowding * overnight * random.gamma(3, 1 / 3, len(hour))
        )
        arrival = hours.times.gather(hour) + _minutes(random.integers(0, 60, len(hour)))
        log = {"arrival": arrival, "departure": arrival + _minutes(np.ceil(60 * stay_hours))}
        logs.append(
            pl.DataFrame(log).with_columns(
                region=pl.lit(site.region), site=pl.lit(site.name), triage=pl.Series(triage + 1)
            )
        )
    has_left = pl.col("departure") < CALENDAR.midnight(end)
    visits = pl.concat(logs).with_columns(departure=pl.when(has_left).then("departure"))
    return Network(places, closures, visits.sort("arrival", maintain_order=True))


def _sites(count: int, random: np.random.Generator) -> list[Site]:
    regions = REGIONS[: 1 if count < 4 else 3 if count < 20 else 5]
    others = [(f"Site {n + 1}", 200 * random.lognormal(0, 0.5)) for n in range(len(SITES), count)]
    named = [*SITES, *others][:count]
    return [Site(regions[n % len(regions)], *site) for n, site in enumerate(named)]


def _calendar_factor(days: Days) -> Floats:
    after_holiday = np.append(False, days.is_holiday[:-1]) & ~days.is_holiday
    christmas = (days.month == 12) & np.isin(days.day_of_month, [24, 25])
    growth = 1.02 ** ((np.arange(len(days)) - len(days)) / 365)
    effects = 0.93**days.is_holiday * 1.08**after_holiday * 0.78**christmas
    return np.asarray(_WEEKDAYS[days.weekday] * effects * growth)


def _winter_waves(days: Days, random: np.random.Generator) -> Floats:
    """One wave a winter, of uncertain date and height, and a quiet August."""
    factor = np.ones(len(days))
    for year in range(days.first.year, days.first.year + len(days) // 365 + 3):
        since = (days.dates - np.datetime64(f"{year}-01-05")).astype(int)
        wave = np.exp(-0.5 * ((since - random.normal(0, 12)) / 22) ** 2)
        factor += random.uniform(0.08, 0.18) * wave - 0.05 * np.exp(
            -0.5 * ((since - 220) / 20) ** 2
        )
    return factor


def _drift(days: int, sd: float, random: np.random.Generator) -> Floats:
    slow = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], random.standard_normal(days))
    return np.asarray(np.exp(sd * slow + sd / 2 * random.standard_normal(days)))


def _minutes(values: np.ndarray) -> pl.Series:
    return pl.Series(values.astype(np.int64) * 60_000_000).cast(pl.Duration("us"))
