"""A table of text as typed rows, with the unusable ones set aside."""

from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from forecaster.errors import InputError
from forecaster.ingest import numbers, times
from forecaster.ingest.files import ROW, Table
from forecaster.settings import Settings, Source

COVARIATE = "covariate:"
UNKNOWN = "unknown"
EARLIEST = date(1990, 1, 1)
# A file is refused whole once more than this share of its rows, and more than a few, are unusable.
MAX_SET_ASIDE_SHARE = 0.05
FEW_ROWS = 3
_TOTALS = r"^((grand |sub ?-?)?totals?|all|all (sites|regions|hospitals|categories)|sum|overall)$"


@dataclass(frozen=True)
class SetAside:
    column: str
    reason: str
    rows: list[int]

    def __str__(self) -> str:
        shown = ", ".join(map(str, self.rows[:5]))
        more = f" and {len(self.rows) - 5:,} more" if len(self.rows) > 5 else ""
        plural = "s" if len(self.rows) > 1 else ""
        return f"row{plural} {shown}{more}, column {self.column!r}: {self.reason}"


@dataclass(frozen=True)
class Rows:
    """Columns: `time`, the settings' keys, `count` or `departure`, and covariates."""

    name: str
    table: pl.DataFrame
    set_aside: list[SetAside]


def folded(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase()


def read_rows(table: Table, source: Source, settings: Settings, today: date) -> Rows:
    """No message quotes a cell of a visit log, as a misplaced one could identify a patient."""
    rows = pl.DataFrame(
        [
            table.cells[ROW].alias("row"),
            *_times(table, source, settings.timezone),
            *(_names(table, source, key) for key in settings.keys),
            *([numbers.counts(table.column(source.count)).alias("count")] if source.count else []),
            *(
                numbers.measurements(table.column(c)).alias(COVARIATE + c)
                for c in source.covariates
            ),
        ]
    )
    if settings.category:
        rows = rows.with_columns(pl.col(settings.category).fill_null(UNKNOWN))
    rows, set_aside = _set_aside(rows, source, settings, today, table.name)
    for key in settings.keys:
        names = rows[key].unique()
        totals = names.filter(names.str.to_lowercase().str.contains(_TOTALS))
        if 0 < len(totals) < len(names):
            is_total = pl.col(key).is_in(totals.implode())
            found = rows.filter(is_total)["row"].to_list()
            set_aside.append(SetAside(source.columns[key], "a total of other rows", found))
            rows = rows.filter(~is_total)
    if source.count:
        _check_step(rows["time"], source, table.name)
        rows = _one_per_time(rows, source, settings, table.name, set_aside)
    return Rows(table.name, rows.drop("row"), set_aside)


def _times(table: Table, source: Source, zone: str) -> list[pl.Series]:
    where = f"{table.name}, column {source.time!r}"
    text = table.column(source.time)
    if source.departure:  # Read together, so that either column can prove the order of both.
        text = pl.concat([text, table.column(source.departure)])
    parsed = times.parse(text, source.date_order, where)
    if source.kind == "daily":
        return [parsed["wall"].dt.date().alias("time")]
    found, count = times.instants(parsed, zone), len(table.cells)
    departure = found.slice(count) if source.departure else found.clear(count)
    arrival = found.head(count).alias("time")
    return [arrival, departure.alias("departure")] if source.kind == "visits" else [arrival]


def _names(table: Table, source: Source, key: str) -> pl.Series:
    if key not in source.columns:
        fixed = " ".join(source.fixed.get(key, "").split()) or None
        return pl.repeat(fixed, len(table.cells), dtype=pl.String, eager=True).alias(key)
    names = table.column(source.columns[key]).alias(key)
    untidy = names.unique().str.contains(r"\s\s|[\s\p{Cc}&&[^ ]]").any()
    return names.str.replace_all(r"[\s\p{Cc}]+", " ") if untidy else names


def _set_aside(
    rows: pl.DataFrame, source: Source, settings: Settings, today: date, name: str
) -> tuple[pl.DataFrame, list[SetAside]]:
    day, count = pl.col("time").dt.date(), pl.col("count")
    faults = [
        (source.time, "not a date like 2024-03-31 or 2024-03-31 14:05", day.is_null()),
        (source.time, f"before {EARLIEST.year}", day < EARLIEST),
        (source.time, "in the future", day > today + timedelta(1)),
        *(
            (source.columns.get(key, key), "blank", pl.col(key).is_null())
            for key in settings.levels
        ),
    ]
    if source.count:
        impossible = ~count.is_between(0, numbers.MAX_COUNT)
        faults.append((source.count, "blank or not a whole number", count.is_null()))
        faults.append((source.count, "negative or impossibly large", impossible))
    first_fault = pl.coalesce(pl.when(test).then(i) for i, (*_, test) in enumerate(faults))
    fault = rows.select(first_fault).to_series()
    found = [
        SetAside(faults[i][0], faults[i][1], rows["row"].filter(fault == i).to_list())
        for i in fault.drop_nulls().unique().sort()
    ]
    if fault.count() > max(FEW_ROWS, MAX_SET_ASIDE_SHARE * len(rows)) or not fault.has_nulls():
        raise InputError(
            f"{name}: {fault.count():,} of {len(rows):,} rows cannot be used, so none was read.\n"
            + "".join(f"  {problem}\n" for problem in found)
            + "Correct those rows, or the source's columns in the settings."
        )
    return rows.filter(fault.is_null()), found


def _check_step(stamps: pl.Series, source: Source, name: str) -> None:
    steps = stamps.unique().sort().diff().drop_nulls().dt.total_hours()
    shortest = min(steps, default=0)
    if len(steps) >= 3 and shortest > (24 if source.kind == "daily" else 1):
        every = f"{shortest // 24} days" if shortest >= 48 else f"{shortest} hours"
        found = "monthly totals" if shortest >= 28 * 24 else f"counts every {every}"
        raise InputError(
            f"{name}, column {source.time!r}: found {found}."
            " A forecast needs a count for each day or hour, or a row for each visit."
        )


def _one_per_time(
    rows: pl.DataFrame, source: Source, settings: Settings, name: str, set_aside: list[SetAside]
) -> pl.DataFrame:
    """Drop copied rows, refuse conflicting ones, and add up parts of an hour."""
    identity = [pl.col("time"), *(folded(key) for key in settings.keys)]
    if not source.add_repeats:
        repeats = pl.struct(identity).is_duplicated()
        if source.kind == "hourly":
            # Two rows in local time rightly share an instant when the clocks change.
            before, after = (pl.col("time") + pl.duration(hours=step) for step in (-1, 1))
            repeats &= (after.dt.hour() - before.dt.hour()) % 24 == 2
        copies = repeats & ~pl.struct(*identity, "count").is_first_distinct()
        if found := rows.filter(copies)["row"].to_list():
            set_aside.append(SetAside(source.time, "a copy of an earlier row", found))
            rows = rows.filter(~copies)
        if len(clashes := rows.filter(repeats).sort(identity, maintain_order=True)):
            raise InputError(
                f"{name}, rows {clashes['row'][0]} and {clashes['row'][1]}: two counts for the same"
                " time and place. Remove one; or map the column that tells them apart as a level or"
                " the category; or set add_repeats = true for the source to add them up."
            )
    if source.kind == "hourly":
        into_hour = pl.duration(
            minutes=pl.col("time").dt.minute(), seconds=pl.col("time").dt.second()
        )
        rows = rows.with_columns(pl.col("time") - into_hour)
    return rows.group_by("time", *settings.keys, maintain_order=True).agg(
        pl.first("row"), pl.sum("count"), pl.col(f"^{COVARIATE}.*$").mean()
    )
