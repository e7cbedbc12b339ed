"""Rows of one file that are about the same visit, or the same time and series."""

from datetime import timedelta

import polars as pl

from forecaster.errors import InputError
from forecaster.ingest import names
from forecaster.ingest.set_aside import FEW_ROWS, MAX_FAULTY_SHARE, Sieve
from forecaster.settings import Settings
from forecaster.settings.sources import Source

# A correction moves a visit's arrival by less than this.
_SAME_VISIT = timedelta(days=2)
_SAMPLE_ROWS = 100_000
_AT = "\tposition"


def resolve(rows: pl.DataFrame, source: Source, settings: Settings, sieve: Sieve) -> pl.DataFrame:
    """Visits without ids are all kept. Counts end as one row per time and series."""
    if source.id:
        rows = _latest_per_id(rows, source, settings, sieve)
    elif source.kind == "visits" and not source.add_repeats:
        _check_rows_are_visits(rows, settings, sieve.table.name)
    if source.kind in ("visits", "covariates"):
        return rows
    if not source.count:
        return rows.with_columns(count=pl.lit(1, pl.Int64))
    if not source.add_repeats:
        rows = _without_copies(rows, source, settings, sieve)
    keys = ("time", *settings.keys)
    rows = rows.select(*keys, "row", "count", "^covariate:.*$")
    shared = _repeated(rows, [pl.col(key) for key in keys])
    summed = (
        rows.filter(shared)
        .group_by(keys, maintain_order=True)
        .agg(pl.first("row"), pl.sum("count"), pl.col("^covariate:.*$").mean())
    )
    return pl.concat([rows.filter(~shared), summed])


def _repeated(rows: pl.DataFrame, identity: list[pl.Expr]) -> pl.Series:
    """Few rows repeat, and sorting their hashes finds them far sooner than grouping them does."""
    hashes = rows.lazy().select(pl.struct(identity).hash()).collect(engine="streaming").to_series()
    ordered = hashes.sort()
    return hashes.is_in(ordered.filter(ordered == ordered.shift()).implode())


def visit(settings: Settings) -> pl.Expr:
    """Equal for rows with one id at one site."""
    return pl.struct("id", *names.identity(settings.levels[-1:], settings))


def check_ids(moves: pl.Series, rows: int, name: str) -> None:
    """`moves` are the gaps between arrivals that share an id."""
    if (moves.abs() > _SAME_VISIT).sum() > max(FEW_ROWS, MAX_FAULTY_SHARE * rows):
        raise InputError(
            f"{name}: the same id is on visits days apart, so it names a patient or is used again."
            " Set `id` in the source to a column that is unique to each visit, or remove it."
        )


def _check_rows_are_visits(rows: pl.DataFrame, settings: Settings, name: str) -> None:
    """Some visits look alike by chance: about as many as look like one an hour later."""
    alike = rows.tail(_SAMPLE_ROWS).select("time", "departure", *settings.keys)
    later = alike.with_columns(pl.col("time", "departure") + timedelta(hours=1))
    copies = len(alike) - alike.n_unique()
    by_chance = alike.hash_rows().is_in(later.hash_rows().implode()).sum()
    if copies > max(50, MAX_FAULTY_SHARE * len(alike)) + 2 * int(by_chance):
        raise InputError(
            f"{name}: {copies / len(alike):.0%} of rows repeat another's times, place and category,"
            " so a visit may have several rows. Name the column of visit ids with `id` in the"
            " source (--column id=NAME for init); or, if each row is a visit, set"
            " add_repeats = true (--add-repeats)."
        )


def _latest_per_id(
    rows: pl.DataFrame, source: Source, settings: Settings, sieve: Sieve
) -> pl.DataFrame:
    if rows["id"].drop_nulls().n_unique() == rows["id"].count():
        return rows
    same = visit(settings)
    moves = (
        rows.drop_nulls("id").select(pl.col("time") - pl.col("time").first().over(same)).to_series()
    )
    check_ids(moves, len(rows), sieve.table.name)
    earlier = pl.col("id").is_not_null() & ~same.is_last_distinct()
    return sieve.remove(rows, earlier, str(source.id), "a later row has the same id", fault=False)


def _without_copies(
    rows: pl.DataFrame, source: Source, settings: Settings, sieve: Sieve
) -> pl.DataFrame:
    # Two names for one place are one count, but two names for one category may be its parts.
    category = [pl.col(settings.category).str.to_lowercase()] if settings.category else []
    identity = [pl.col("time"), *names.identity(settings.levels, settings), *category]
    rows = rows.with_row_index(_AT)
    alike = rows.filter(_repeated(rows, identity))
    if source.kind == "hourly":
        # Two rows in local time rightly share an instant when the clocks change.
        before, after = (pl.col("time") + pl.duration(hours=step) for step in (-1, 1))
        alike = alike.filter((after.dt.hour() - before.dt.hour() + 24) % 24 == 2)
    is_copy = ~pl.struct(*identity, "count", "content").is_first_distinct()
    copies = pl.lit(
        pl.repeat(False, len(rows), eager=True).scatter(alike.filter(is_copy)[_AT], True)
    )
    rows = sieve.remove(rows.drop(_AT), copies, "", "a copy of an earlier row", fault=False)
    clashes = alike.filter(~is_copy).filter(pl.struct(identity).is_duplicated())
    if len(clashes := clashes.sort(identity, maintain_order=True)):
        first, second = (sieve.table.locate(row) for row in clashes["row"].head(2))
        raise InputError(
            f"{sieve.table.name}, rows {first} and {second}: two counts for the same time and"
            " place. Remove one; or map the column that tells them apart as a level or the"
            " category; or set add_repeats = true in the source (--add-repeats for init) to sum"
            " them."
        )
    return rows
