"""Which columns hold the times of arrival and departure."""

import polars as pl

from forecaster.errors import InputError
from forecaster.ingest import numbers, times
from forecaster.ingest.detect.probe import NEEDED, Probe, has_clock
from forecaster.ingest.table import Table

_MONTH = r"(?i)^(\d{4}[-/m]\d\d?|\d\d?/\d{4}|[a-z]{3,9}[ -]\d{2,4})$"


def arrival(probe: Probe) -> list[str]:
    parts = [probe.named(part)[:1] for part in ("year", "month", "day", "hour", "minute")]
    options = [probe.given("time"), *([header] for header in probe.named("time"))]
    if all(parts[:3]):
        options.append([header for part in parts for header in part])
    found = next((headers for headers in options if headers and probe.is_time(headers)), None)
    return _with_clock(probe, found or _only_dates(probe), probe.named("time", "hour"))


def departure(probe: Probe, time: list[str]) -> list[str]:
    named = probe.named("departure")
    if dated := [header for header in named if probe.is_time([header])]:
        found = _with_clock(probe, dated[:1], named)
        return found if has_clock(probe.wall(found)) else []
    for clock in named if len(time) == 2 else ():
        if probe.sample.text(clock).str.contains(":").any() and probe.is_time([time[0], clock]):
            return [time[0], clock]
    return []


def hours_end(probe: Probe, time: list[str]) -> bool:
    """Whether hours run from 1 to 24."""
    distinct = probe.table.column(time[-1]).unique().cast(pl.String).str.strip_chars()
    hours = distinct.str.extract(r"(?:^|[ T])(\d\d?)(?::00){0,2}$").cast(pl.Int64)
    return (hours.min(), hours.max()) == (1, 24)


def repeating_the_time(probe: Probe, wall: pl.Series) -> list[str]:
    """Columns that hold a part of the time again. A site may well be called Dia or Mes."""
    clock = wall.dt
    parts = {"year": clock.year(), "month": clock.month(), "day": clock.day(), "hour": clock.hour()}

    def is_equal(table: Table, header: str, values: pl.Series) -> bool:
        return bool(numbers.counts(table.text(header)).eq(values).fill_null(False).all())

    return [
        header
        for role, values in parts.items()
        for header in probe.named(role)
        if is_equal(probe.sample, header, values.gather(probe.sampled))
        and is_equal(probe.table, header, values)
    ]


def _only_dates(probe: Probe) -> list[str]:
    """The one column of dates, whatever it is called. Serial numbers count only in the first."""
    table, departures = probe.sample, probe.named("departure")
    dated = [
        header
        for i, header in enumerate(table.headers)
        if header not in departures
        and probe.is_time([header])
        and not (i and probe.is_numeric(header))
    ]
    if len(dated) == 1:
        return dated
    if dated:
        raise InputError(
            f"{table.name}: any of {', '.join(map(repr, dated))} could be the time of arrival."
            " Say which with --column time=NAME."
        )
    for header in table.headers:
        if 2 * table.text(header).str.contains(_MONTH).sum() > len(table):
            raise InputError(f"{table.name}, column {header!r}: found monthly totals. {NEEDED}")
    raise InputError(f"{table.name} has no column of dates. {table.hint('(time)')} {NEEDED}")


def _with_clock(probe: Probe, time: list[str], clocks: list[str]) -> list[str]:
    """A column of dates alone, with the column of times of day that goes with it, and any AM/PM."""
    if len(time) > 1 or has_clock(probe.wall(time)):
        return time
    headers = probe.table.headers
    for clock in clocks:
        if clock not in (*time, *probe.named("day")) and probe.is_time([*time, clock]):
            following = headers[headers.index(clock) + 1 :][:1]
            return [
                *time,
                clock,
                *(h for h in following if times.is_half_of_day(probe.sample.text(h))),
            ]
    return time
