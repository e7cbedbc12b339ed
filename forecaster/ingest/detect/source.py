"""What kind of source a table is, and its settings."""

from typing import Any

import polars as pl

from forecaster.errors import InputError
from forecaster.ingest import times
from forecaster.ingest.detect import count_columns, time_columns
from forecaster.ingest.detect.probe import CATEGORIES, LEVELS, NEEDED, Hints, Probe, has_clock
from forecaster.ingest.table import FILE, SHEET, Table


def detect(table: Table, hints: Hints) -> dict[str, Any]:
    """A source's settings, less its name and path, and with any `aliases` for its categories."""
    probe = Probe(table, hints)
    time = time_columns.arrival(probe)
    wall = probe.wall(time)
    columns = _places(probe, wall)
    order = times.proven_order(probe.sample.column(time[0]), table.name)
    found: dict[str, Any] = {"time": time, "columns": columns, "date_order": order}
    visit_id = next(iter(probe.named("id")), None)
    rest = [h for h in table.headers if h not in (*time, *columns.values(), visit_id)]
    if hints.kind == "covariates":
        return found | {"kind": "covariates", "covariates": [*filter(probe.is_numeric, rest)]}

    not_counts = {*probe.named("index"), *time_columns.repeating_the_time(probe, wall)}
    whole = [header for header in rest if header not in not_counts and probe.is_whole(header)]
    if _is_visit_log(probe, wall, [*columns.values()], rest, whole):
        if not has_clock(wall):
            return found | {"kind": "daily", "id": visit_id}
        return found | {
            "kind": "visits",
            "id": visit_id,
            "departure": time_columns.departure(probe, time),
        }

    found["kind"] = "hourly" if has_clock(wall) else "daily"
    found["hour_ending"] = has_clock(wall) and time_columns.hours_end(probe, time)
    found |= count_columns.find(probe, rest, whole, {*columns})
    if "count" in found and "site" not in columns:
        columns |= _unnamed_site(probe, wall, [*columns.values()], rest)
    return found


def _places(probe: Probe, wall: pl.Series) -> dict[str, str]:
    columns = {key: named[0] for key in LEVELS + CATEGORIES if (named := probe.named(key))}
    if FILE in probe.hints.columns.get("site", ()):
        return columns | {"site": FILE}
    if "site" not in columns and len(probe.table.sheets) > 1:
        # Sheets for different periods are one site; sheets for the same days are several.
        days = pl.DataFrame({"day": wall.dt.date(), "sheet": probe.table.column(SHEET)}).unique()
        if 2 * days["day"].is_duplicated().sum() > len(days):
            columns["site"] = SHEET
    return columns


def _is_visit_log(
    probe: Probe, wall: pl.Series, places: list[str], rest: list[str], whole: list[str]
) -> bool:
    if probe.hints.kind or probe.given("count"):
        return probe.hints.kind == "visits"
    departs = any(probe.is_time([h]) and not probe.is_numeric(h) for h in probe.named("departure"))
    if departs or probe.named("id"):
        return True
    if {*probe.named("count")} & {*rest}:
        return False
    name, minute = probe.table.name, wall.dt.minute()
    if len(wall) > 1 and wall.n_unique() == 1:
        raise InputError(f"{name} is a snapshot of one moment, with no arrivals. {NEEDED}")
    if 3 * (minute % 15 != 0).sum() > len(wall) and minute.n_unique() > 1:
        return True
    repeats = probe.repeats(wall, places)
    if not whole:
        return repeats > 0 or not any(map(probe.is_numeric, rest))
    if repeats > wall.n_unique() / 10:
        raise InputError(
            f"{name} has several rows for the same time and place. If each row is a visit, pass"
            " --kind visits. If they are counts, pass --column count=NAME."
        )
    return False


def _unnamed_site(
    probe: Probe, wall: pl.Series, places: list[str], rest: list[str]
) -> dict[str, str]:
    """The one text column without which rows would repeat."""
    if probe.hints.add_repeats or probe.repeats(wall, places) < wall.n_unique() / 2:
        return {}
    texts = [header for header in rest if not probe.is_numeric(header)]
    found = [h for h in texts if probe.repeats(wall, [*places, h]) < len(wall) / 100]
    return {"site": found[0]} if len(found) == 1 else {}
