"""Files with a column of counts for each site, category or hour, turned to a row for each."""

import re

import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError
from forecaster.ingest import numbers
from forecaster.ingest.names import REST, TOTAL
from forecaster.ingest.table import OVERFLOWS, ROW, UNDER, Table
from forecaster.settings.sources import Source

COUNT, HEADER = "(count)", "\theader"
_HOUR = re.compile(
    r"(?:1899-12-3\d |h(?:our|r)?[ _]?)?(\d\d?)(?::00|\.00?|00|h|h00)?(?::00)? ?([ap]m)?"
    r"(?: ?(?:-|\u2013|to) ?\d.*)?"
)


def hour_of(header: str) -> int | None:
    """The hour that a header such as `7`, `H07`, `7am` or `07:00-07:59` names."""
    found = _HOUR.fullmatch(fold(header))
    if not found or int(found[1]) > 24:
        return None
    return int(found[1]) % 12 + 12 * (found[2] == "pm") if found[2] else int(found[1])


def lengthen(table: Table, source: Source) -> tuple[Table, Source]:
    """The table with a row per count, and the source that reads it.

    Every column that the source gives no other use is a column of counts, so that a site which
    opens later is not silently left out.
    """
    used = {fold(header) for header in source.headers}
    fixed = [header for header in table.headers if fold(header) in used]
    skipped = {fold(header) for header in source.ignore}
    groups: dict[tuple[str, ...], dict[str, pl.Series]] = {}
    totals: dict[tuple[str, ...], pl.Series] = {}
    for header in table.headers:
        *group, last = header.split(UNDER, len(source.across) - 1)
        if {fold(header), fold(last)} & (used | skipped) or any(
            re.match(TOTAL, fold(g)) for g in group
        ):
            continue
        if len(group) != len(source.across) - 1 or (
            source.across == ("hour",) and hour_of(last) is None
        ):
            if re.match(TOTAL, fold(last)):
                continue
            raise InputError(
                f"{table.name}: column {header!r} does not name its {' and '.join(source.across)}."
                " List it under `ignore` in the source."
            )
        if fold(last) == fold(source.total or ""):
            totals[tuple(group)] = numbers.counts(table.text(header))
        elif not re.match(TOTAL, fold(last)):
            label = str(hour_of(last)) if source.across == ("hour",) else last
            groups.setdefault(tuple(group), {})[label] = table.text(header)
    if not groups:
        raise InputError(f"{table.name} has no columns of counts. Check `across` in the source.")

    base, parts = table.cells.select(ROW, OVERFLOWS, *fixed), []
    for group_names, columns in groups.items():
        if group_names in totals:
            listed = pl.sum_horizontal(numbers.counts(text) for text in columns.values())
            rest = base.select(pl.lit(totals[group_names]) - listed).to_series()
            columns[REST] = rest.cast(pl.String)
        for label, text in columns.items():
            labels = zip(source.across, (*group_names, label), strict=True)
            named = (pl.lit(value).alias(f"({key})") for key, value in labels)
            header = UNDER.join((*group_names, label if label != REST else str(source.total)))
            part = base.with_columns(text.alias(COUNT), *named, pl.lit(header).alias(HEADER))
            parts.append(part.filter(~numbers.is_blank(text)))
    update: dict[str, object] = {"count": COUNT, "across": ()}
    if source.across == ("hour",):
        update["time"] = (*source.time, "(hour)")
    else:
        update["columns"] = source.columns | {key: f"({key})" for key in source.across}
    cells_by_row = pl.concat(parts).sort(ROW, maintain_order=True)
    return Table(table.name, cells_by_row, table.sheets, table.stem), source.model_copy(
        update=update
    )
