"""Local days and hours, weekends and public holidays."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache, cached_property
from zoneinfo import ZoneInfo

import holidays
import numpy as np
import polars as pl

from forecaster.core.arrays import Bools, Floats, Ints, ratio
from forecaster.errors import InputError, suggestion

DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAY_NUMBERS = {name.lower()[:n]: day for day, name in enumerate(DAY_NAMES) for n in (3, 4, 5, 9)}
RAMADAN_DAYS = 29


@dataclass(frozen=True)
class Days:
    """Consecutive local days. `weekday` is 0 on Monday; `holiday` is a name or empty.

    `ramadan` is marked, to within a day, only where Eid al-Fitr is a public holiday.
    """

    first: date
    weekend: Bools
    holiday: np.ndarray
    ramadan: Bools

    def __len__(self) -> int:
        return len(self.weekend)

    @cached_property
    def dates(self) -> np.ndarray:
        return np.datetime64(self.first, "D") + np.arange(len(self))

    @cached_property
    def weekday(self) -> Ints:
        return (self.first.weekday() + np.arange(len(self))) % 7

    @cached_property
    def is_holiday(self) -> Bools:
        return np.asarray(self.holiday != "")

    @cached_property
    def month(self) -> Ints:
        return np.asarray(self.dates.astype("M8[M]").astype(int) % 12 + 1)

    @cached_property
    def day_of_month(self) -> Ints:
        return np.asarray((self.dates - self.dates.astype("M8[M]")).astype(int) + 1)


@dataclass(frozen=True)
class Hours:
    """The elapsed hours of consecutive local days, which have 23, 24 or 25 each.

    `day` counts from the first day, and `clock` is the hour on the wall.
    """

    times: pl.Series
    day: Ints
    clock: Ints

    def __len__(self) -> int:
        return len(self.day)

    @cached_property
    def day_starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.day, prepend=-1))

    @cached_property
    def repeated(self) -> Bools:
        """The second pass of the hour that the clocks repeat."""
        return np.asarray(np.diff(self.slot, prepend=-1) == 0)

    @cached_property
    def slot(self) -> Ints:
        """Wall-clock hours since the first midnight."""
        return self.day * 24 + self.clock

    def at(self, slot: int) -> int:
        """The first hour that the wall clock shows as `slot`, or later."""
        return int(np.searchsorted(self.slot, slot))

    def by_day(self, values: Floats) -> Floats:
        """(..., hours) summed to (..., days)."""
        return np.add.reduceat(values, self.day_starts, axis=-1)

    def shares(self, values: Floats) -> Floats:
        """Each hour's share of its day. A day that is all zero is shared evenly."""
        even = 1 / np.bincount(self.day)[self.day]
        return ratio(values, self.by_day(values)[..., self.day], even)

    def by_clock(self, values: Floats) -> Floats:
        """(..., hours) as (..., days, 24). The skipped and the repeated hour are NaN."""
        grid = np.full((*values.shape[:-1], len(self.day_starts) * 24), np.nan, values.dtype)
        grid[..., self.slot] = values
        grid[..., self.slot[self.repeated]] = np.nan
        return grid.reshape(*values.shape[:-1], -1, 24)


@dataclass(frozen=True)
class Calendar:
    country: str
    subdivision: str | None
    timezone: str

    def __post_init__(self) -> None:
        known = holidays.list_supported_countries()
        if self.country not in known:
            raise InputError(f"country {self.country!r} is not an ISO code such as GB, PT or US.")
        try:
            holidays.country_holidays(self.country, self.subdivision)
        except NotImplementedError:
            hint = suggestion(str(self.subdivision), known[self.country] or ["none"])
            raise InputError(
                f"subdivision {self.subdivision!r} is not one of {self.country}'s. {hint}"
            ) from None

    def midnight(self, day: date) -> datetime:
        """The instant at which `day` starts, also where the clocks skip its midnight."""
        zone = ZoneInfo(self.timezone)
        return datetime.fromtimestamp(datetime.combine(day, time(), zone).timestamp(), zone)

    def days(self, first: date, count: int) -> Days:
        last = first + timedelta(count)
        years = [_year(self.country, self.subdivision, y) for y in range(first.year, last.year + 1)]
        skip = first.timetuple().tm_yday - 1
        weekend, names, ramadan = (
            np.concatenate(part)[skip : skip + count] for part in zip(*years, strict=True)
        )
        return Days(first, weekend, names, ramadan)

    def hours(self, first: date, days: int) -> Hours:
        start, end = (int(self.midnight(first + timedelta(n)).timestamp()) for n in (0, days))
        times = (
            pl.Series("time", np.arange(start, end, 3600) * 1_000_000)
            .cast(pl.Datetime("us", "UTC"))
            .dt.convert_time_zone(self.timezone)
        )
        day = (times.dt.date().to_numpy() - np.datetime64(first, "D")).astype(int)
        return Hours(times, day, times.dt.hour().to_numpy().astype(int))


@cache
def _year(country: str, subdivision: str | None, year: int) -> tuple[Bools, np.ndarray, Bools]:
    """Per day of the year: whether it is a weekend, its holiday's name, whether it is Ramadan."""
    default = holidays.country_holidays(country, subdivision)
    # Without a language, names follow the host's locale.
    language = "en_US" if "en_US" in default.supported_languages else default.default_language
    years = range(year - 1, year + 2)
    found = holidays.country_holidays(country, subdivision, years=years, language=language)
    dates = np.arange(f"{year}", f"{year + 1}", dtype="M8[D]")
    days = dates.tolist()
    names = [re.sub(r" \(estimated\)|, estimated", "", found.get(day, "")) for day in days]
    eid = np.array(sorted(found.get_named("Eid al-Fitr")), "M8[D]").astype(int)
    first_days = eid[np.diff(eid, prepend=-np.inf) > RAMADAN_DAYS]
    until = first_days - dates.astype(int)[:, None]
    ramadan = ((until > 0) & (until <= RAMADAN_DAYS)).any(axis=1)
    return np.array([found.is_weekend(day) for day in days]), np.array(names), ramadan
