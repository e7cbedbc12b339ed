"""Work out a file's shape and columns, for `init`."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from forecaster.errors import InputError
from forecaster.ingest import files, numbers, times
from forecaster.ingest.files import Table
from forecaster.settings import DateOrder, Kind, Source

LEVELS = ("region", "site")
CATEGORIES = ("triage", "unit")
# Whole headers, in lower case with spaces between their words. Earlier patterns are preferred.
_NAMES = {
    "time": [
        r"arriv(al|ed)( (at|date|time|date ?time))?",
        r"date ?time|time ?stamp|hour|date|day|time",
    ],
    "departure": [r"(depart(ure|ed)|discharged?|left)( (at|time|date ?time))?"],
    "count": [r"visits|arrivals|attendances|presentations", r"count|patients|n"],
    "region": [r"region( name)?"],
    "site": [r"site( name)?", r"(hospital|facility)( name)?"],
    "triage": [r"triage( (level|category))?|acuity"],
    "unit": [r"unit"],
}


@dataclass(frozen=True)
class Layout:
    levels: tuple[str, ...]
    category: str | None
    sources: list[Source]


def detect(paths: list[Path], date_order: DateOrder | None) -> Layout:
    sources = [_source(path, date_order) for path in paths]
    mapped = {key for source in sources for key in source.columns}
    levels = tuple(level for level in LEVELS if level in mapped) or ("site",)
    category = next((name for name in CATEGORIES if name in mapped), None)
    done: list[Source] = []
    for source in sources:
        name = source.name
        while any(other.name == name for other in done):
            name += "+"
        fixed = {level: name for level in levels if level not in source.columns}
        if fixed and len(sources) > 1:
            raise InputError(
                f"{source.path} has no {next(iter(fixed))} column, so it cannot be matched with the"
                " other files. Add one; or run init on one file, and add the others to the settings"
                " with a `fixed` value."
            )
        columns = {key: c for key, c in source.columns.items() if key in (*levels, category)}
        done.append(source.model_copy(update={"name": name, "columns": columns, "fixed": fixed}))
    return Layout(levels, category, done)


def _source(path: Path, date_order: DateOrder | None) -> Source:
    table = files.read_table(files.read_bytes(path), str(path))
    time, stamps = _time_column(table, date_order)
    count = next(iter(_named(table, "count")), None)
    has_clock = stamps.dt.time().n_unique() > 2
    if count is None and not has_clock:
        raise InputError(
            f"{path} has dates in {time!r}, but no counts and no times of arrival. Name the column"
            f" of counts 'visits'. The columns are: {', '.join(table.headers)}."
        )
    kind: Kind = "visits" if count is None else "hourly" if has_clock else "daily"
    columns = {key: found[0] for key in LEVELS + CATEGORIES if (found := _named(table, key))}
    used = {time, count, *columns.values()}
    others = [header for header in table.headers if header not in used and count]
    return Source(
        name=path.name.partition(".")[0] or "source",
        path=path,
        kind=kind,
        time=time,
        count=count,
        departure=None if count else next(iter(_named(table, "departure")), None),
        columns=columns,
        covariates=tuple(header for header in others if _is_numeric(table.column(header))),
        date_order=date_order,
    )


def _named(table: Table, role: str) -> list[str]:
    words = {header: re.sub(r"[\W_]+", " ", header.lower()).strip() for header in table.headers}
    return [h for pattern in _NAMES[role] for h in table.headers if re.fullmatch(pattern, words[h])]


def _time_column(table: Table, date_order: DateOrder | None) -> tuple[str, pl.Series]:
    for header in _named(table, "time"):
        where = f"{table.name}, column {header!r}"
        stamps = times.parse(table.column(header), date_order, where)["wall"].drop_nulls()
        if len(stamps):
            return header, stamps
    raise InputError(
        f"{table.name} has no column of dates. Name it 'date', 'hour' or 'arrival', with values"
        f" like 2024-03-31 14:05. The columns are: {', '.join(table.headers)}."
    )


def _is_numeric(text: pl.Series) -> bool:
    return numbers.measurements(text).count() > text.count() / 2
