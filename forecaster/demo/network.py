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


class Demand:
    """The rates of `sites` over the `days` before `end`. `shape` shares days among hours."""

    def __init__(self, sites: int, days: int, random: np.random.Generator, end: date) -> None:
        self.sites, self._random = _sites(sites, random), random
        smallest = min(self.sites, key=lambda site: site.daily_arrivals).name
        self.closures = [
            Closure(smallest, end + timedelta(n), end + timedelta(n + 1)) for n in (-20, 10)
        ]
        first = end - timedelta(days)
        self._dates = dates = CALENDAR.days(first, days)
        self.hours = hours = CALENDAR.hours(first, days)
        self._shared = (
            _calendar_factor(dates) * _winter_waves(dates, random) * _drift(days, 0.02, random)
        )
        self._by_region = {region: _drift(days, 0.015, random) for region in REGIONS}
        is_off = (dates.weekend | dates.is_holiday)[hours.day]
        self.shape = hours.shares(np.where(is_off, _DAY_OFF[hours.clock], _WORKDAY[hours.clock]))

    def daily(self, site: Site) -> Floats:
        dates, own = self._dates.dates, _drift(len(self._dates), 0.02, self._random)
        daily = site.daily_arrivals * self._shared * self._by_region[site.region] * own
        for closure in self.closures:
            if closure.site == site.name:
                daily[(dates >= closure.first) & (dates <= closure.last)] = 0
        return daily


def generate(sites: int, days: int, seed: int, end: date) -> Network:
    """`days` of visits up to the start of `end`. Patients still present then have no departure."""
    random = np.random.default_rng(seed)
    demand = Demand(sites, days, random, end)
    hours, shape, logs = demand.hours, demand.shape, []
    for site in demand.sites:
        daily = demand.daily(site)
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
    return Network(demand.sites, demand.closures, visits.sort("arrival", maintain_order=True))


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
