"""A source's table as typed rows, with only the columns that the settings map."""

import hashlib
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.errors import InputError
from forecaster.ingest import limits, names, numbers, repeats, times, wide
from forecaster.ingest.set_aside import FEW_ROWS, FileReport, Sieve
from forecaster.ingest.table import OVERFLOWS, ROW, Table
from forecaster.settings import Settings
from forecaster.settings.sources import Source

COVARIATE = "covariate:"
EARLIEST = date(1990, 1, 1)
# A handful of rows this far from all the others have a mistyped year.
STRAY_DAYS = 300
_SAMPLE_ROWS = 500_000


def read_rows(
    table: Table, source: Source, settings: Settings, today: date, id_key: bytes, report: FileReport
) -> pl.DataFrame:
    """Columns: `time`, the settings' keys, `count` or `departure`, any `id`, and covariates."""
    report.rows = len(table)
    table = _filtered(table, source, report)
    if source.across:
        table, source = wide.lengthen(table, source)
    rows = pl.DataFrame(
        [
            table.cells[ROW].alias("row"),
            *_times(table, source, settings),
            *(_names(table, source, key) for key in settings.keys),
            *_values(table, source, id_key),
            *([table.cells[wide.HEADER]] if wide.HEADER in table.cells else []),
        ]
    )
    sieve = Sieve(table, report, settings.levels[-1])
    rows = sieve.remove(rows, pl.lit(table.cells[OVERFLOWS]), "", "more cells than the header has")
    if settings.category and source.kind != "covariates":
        rows = rows.with_columns(pl.col(settings.category).fill_null(names.UNKNOWN))
    sound = _sound(rows, source, settings, today, sieve)
    sieve.check(sound)
    if source.count:
        _check_step(sound["time"], source, table.name)
    sound = repeats.resolve(sound, source, settings, sieve)
    return (_with_unknown_counts(sound, rows, source, settings) if source.count else sound).drop(
        "row"
    )


def _with_unknown_counts(
    sound: pl.DataFrame, rows: pl.DataFrame, source: Source, settings: Settings
) -> pl.DataFrame:
    """Keep a null count where one was unreadable, since no row at all would be taken for zero.

    A blank in a daily file is left to the health rules: it is often a small count, suppressed.
    """
    keys, stamps = list(settings.keys), sound["time"].unique().sort()
    unreadable = ~pl.col("count").is_between(0, numbers.MAX_COUNT).fill_null(False)
    unknown = rows.filter(
        unreadable & (~pl.col("blank") | (source.kind == "hourly")),
        pl.col("time").is_between(pl.lit(stamps.head(1)), pl.lit(stamps.tail(1))),
    )
    if unknown.is_empty():
        return sound
    unknown = unknown.join(sound.select(keys).unique(), keys, "semi", nulls_equal=True)
    return pl.concat([sound, unknown.select("time", *keys).unique()], how="diagonal")


def _filtered(table: Table, source: Source, report: FileReport) -> Table:
    wanted = pl.repeat(True, len(table), eager=True)
    for keep, filters in ((True, source.keep), (False, source.drop)):
        for header, values in filters.items():
            cells = names.tidy(table.text(header)).str.to_lowercase().fill_null("")
            wanted &= cells.is_in([fold(value) for value in values]) == keep
    if wanted.all():
        return table
    if not wanted.any():
        raise InputError(f"{table.name}: the source's `keep` and `drop` leave no row. Check them.")
    report.changes["filtered out"] = len(table) - int(wanted.sum())
    return replace(table, cells=table.cells.filter(wanted))


def _times(table: Table, source: Source, settings: Settings) -> list[pl.Series]:
    where = f"{table.name}, column {source.time[0]!r}"
    texts = [
        times.join_columns([table.column(header) for header in headers])
        for headers in (source.time, source.departure)
        if headers
    ]
    if len({text.dtype for text in texts}) > 1:
        texts = [text.cast(pl.String) for text in texts]
    # Read together, so that either column can prove the order of both.
    parsed = times.parse(pl.concat(texts), source.date_order or settings.date_order, where)
    if source.stamps != "as-written":
        offset = pl.col("offset").fill_null(0) if source.stamps == "utc" else pl.lit(None, pl.Int64)
        parsed = parsed.with_columns(offset=offset)
    if source.hour_ending:
        parsed = parsed.with_columns(pl.col("wall") - timedelta(hours=1))
    found, count = times.instants(parsed, settings.timezone), len(table)
    if source.kind == "daily":
        # A midnight marked Z is that date; any other time with an offset may be a local midnight.
        is_date = pl.col("wall").dt.time() == pl.time(0)
        day = pl.when(is_date).then(pl.col("wall").dt.date()).otherwise(found.dt.date())
        return [parsed.select(time=day).to_series().head(count)]
    if source.kind == "covariates":
        return [found.alias("time")]
    departure = found.slice(count) if source.departure else found.clear(count)
    if source.departure[:1] == source.time[:1] and len(source.departure) == 2:
        # Both times hang on the arrival's date, so an earlier departure is on the next day.
        overnight = departure < found.head(count)
        departure = departure.zip_with(~overnight.fill_null(False), departure + timedelta(days=1))
    arrival = found.head(count).alias("time")
    return [arrival, departure.alias("departure")] if source.kind == "visits" else [arrival]


def _names(table: Table, source: Source, key: str) -> pl.Series:
    if key in source.columns:
        return names.tidy(table.column(source.columns[key]).cast(pl.String)).alias(key)
    fixed = " ".join(source.fixed.get(key, "").split()) or None
    return pl.repeat(fixed, len(table), dtype=pl.String, eager=True).alias(key)


def _values(table: Table, source: Source, id_key: bytes) -> list[pl.Series]:
    values = [
        numbers.measurements(table.text(c)).alias(COVARIATE + c) for c in source.all_covariates
    ]
    if source.count:
        text = table.text(source.count)
        values += [numbers.counts(text).alias("count"), numbers.is_blank(text).alias("blank")]
        mapped = {fold(header) for header in (*source.columns.values(), *source.time, source.count)}
        others = [header for header in table.headers if fold(header) not in mapped]
        values.append(
            table.cells.select(OVERFLOWS, *map(pl.selectors.by_name, others))
            .hash_rows()
            .alias("content")
        )
    if source.id:
        values.append(_keyed_hashes(table.text(source.id), id_key).alias("id"))
    return values


def _keyed_hashes(ids: pl.Series, key: bytes) -> pl.Series:
    keyed = hashlib.blake2b(key=key, digest_size=12)

    def digest(text: bytes) -> bytes:
        state = keyed.copy()
        state.update(text)
        return state.digest()

    known = ids.set(numbers.is_blank(ids), None).str.strip_suffix(".0").cast(pl.Binary)
    return pl.Series([text and digest(text) for text in known.to_list()], dtype=pl.Binary)


def _sound(
    rows: pl.DataFrame, source: Source, settings: Settings, today: date, sieve: Sieve
) -> pl.DataFrame:
    if source.count:
        count = pl.col("count")
        rows = sieve.remove(rows, pl.col("blank"), source.count, "no count", fault=False).drop(
            "blank"
        )
        rows = sieve.remove(rows, count.is_null(), source.count, "not a whole number")
        impossible = ~count.is_between(0, numbers.MAX_COUNT)
        rows = sieve.remove(rows, impossible, source.count, "negative or impossibly large")
    for key, header in source.columns.items():
        distinct = rows[key].drop_nulls().unique()
        totals = distinct.filter(distinct.str.to_lowercase().str.contains(names.TOTAL))
        if source.count and totals.is_empty():
            totals = _sums_of_the_rest(rows, key)
        if 0 < len(totals) < len(distinct):
            is_total = pl.col(key).is_in(totals.implode())
            rows = sieve.remove(rows, is_total, header, "a total of other rows", fault=False)
        if key in settings.levels:
            rows = sieve.remove(rows, pl.col(key).is_null(), header, "blank")

    header = source.time[0]
    rows = rows.lazy().with_columns(day=pl.col("time").dt.date()).collect(engine="streaming")
    day, latest = pl.col("day"), today + timedelta(3650 if source.kind == "covariates" else 1)
    rows = sieve.remove(
        rows, day.is_null(), header, "blank, or not a date like 2024-03-31 or 2024-03-31 14:05"
    )
    rows = sieve.remove(rows, day < EARLIEST, header, f"before {EARLIEST.year}")
    rows = sieve.remove(rows, day > latest, header, "in the future")
    days = rows["day"].value_counts().sort("day")
    spell = (day.diff().dt.total_days().fill_null(0) > STRAY_DAYS).cum_sum()
    strays = days.filter(pl.col("count").sum().over(spell) <= min(FEW_ROWS, len(rows) // 20))["day"]
    if len(strays):
        rows = sieve.remove(
            rows, day.is_in(strays.implode()), header, "long before or after all the others"
        )
    span = rows.select((day.max() - day.min()).dt.total_days()).item() or 0
    limits.check(span / 365.25, limits.SPAN_YEARS, "years", sieve.table.name, "Export fewer years.")
    return rows.drop("day")


def _sums_of_the_rest(rows: pl.DataFrame, key: str) -> pl.Series:
    """A name whose count is, time after time, exactly that of two or more others together."""
    count = pl.col("count")
    rows = rows.filter(pl.col("time").hash() % (len(rows) // _SAMPLE_ROWS + 1) == 0)
    sums = (
        rows.group_by("time", key)
        .agg(count.sum())
        .filter(count > 0, (count > 0).sum().over("time") > 2)
    )
    is_half = (2 * count == count.sum().over("time")).alias("is_half")
    found = sums.with_columns(is_half).group_by(key).agg(pl.mean("is_half"), pl.len())
    return found.filter(pl.col("is_half") > 0.9, pl.col("len") >= 7)[key]


def _check_step(stamps: pl.Series, source: Source, name: str) -> None:
    stamps = stamps.unique()
    steps = stamps.sort().diff().drop_nulls().dt.total_hours()
    # Monthly dates can be misread as the first twelve days of January, and so look daily.
    in_january = (stamps.dt.ordinal_day() <= 12).all() and stamps.dt.year().n_unique() > 1
    shortest = 28 * 24 if in_january else min(steps, default=0)
    if len(steps) >= 3 and shortest > (24 if source.kind == "daily" else 1):
        every = f"{shortest // 24} days" if shortest >= 48 else f"{shortest} hours"
        found = "monthly totals" if shortest >= 28 * 24 else f"counts every {every}"
        raise InputError(
            f"{name}, column {source.time[0]!r}: found {found}. A forecast needs a count for each"
            " day or hour, or a row for each visit."
        )
