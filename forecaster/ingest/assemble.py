"""The sources' tables as one record of dense arrays."""

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats
from forecaster.core.calendar import Calendar, Hours
from forecaster.core.covariates import Covariate
from forecaster.core.health import UNREADABLE
from forecaster.core.plans import Plans
from forecaster.core.record import Record
from forecaster.ingest import mergers
from forecaster.ingest.covariates import daily_means, with_places
from forecaster.ingest.overlap import Claim
from forecaster.ingest.series import Series
from forecaster.settings import Settings
from forecaster.settings.sources import Kind

_SLICE_ROWS = 1_000_000


def assemble(
    tables: dict[str, pl.DataFrame], series: Series, plans: Plans, settings: Settings
) -> Record:
    """Where two sources of one unit have rows for a site on the same day, the later listed wins."""
    calendar = Calendar(settings.country, settings.subdivision, settings.timezone)
    hours, tree = calendar.hours(series.first, series.days), series.tree
    counted = [source for source in settings.sources if source.kind != "covariates"]
    whole = mergers.whole_days({source.name: tables[source.name] for source in counted}, settings)
    claims = {name: _claim(rows, series, hours) for name, rows in whole.items()}

    def standing(*kinds: Kind) -> list[pl.DataFrame]:
        rivals = [claims[source.name] for source in counted if source.kind in kinds]
        return [claim.standing(rivals[i + 1 :]) for i, claim in enumerate(rivals)]

    daily = _total(standing("daily"), (len(tree.series), series.days))
    by_hour = standing("hourly", "visits")
    hourly = _total(by_hour, (len(tree.series), len(hours))) if by_hour else None
    time = hours.times.dtype
    visits = pl.concat(
        [
            pl.DataFrame(schema={"series": pl.Int64, "arrival": time, "departure": time}),
            *(
                log.select("series", arrival="time", departure="departure")
                for log in standing("visits")
            ),
        ]
    )
    covariates: list[Covariate] = []
    for source in settings.sources:
        if source.kind == "covariates":
            rows = with_places(tables[source.name], source, series, settings)
            covariates += daily_means(rows, source, series)
        elif source.all_covariates:
            rows = claims[source.name].rows
            site = tree.ancestors[len(tree.levels)][rows["series"].to_numpy()]
            covariates += daily_means(rows.with_columns(node=site), source, series)
    inactive_after = settings.forecast.inactive_after_days
    return Record(
        tree,
        calendar,
        series.first,
        daily,
        hourly,
        tuple(covariates),
        visits,
        plans,
        inactive_after,
    )


def _claim(rows: pl.DataFrame, series: Series, hours: Hours) -> Claim:
    """Its rows also get their `column` in an array of their own unit."""
    keys = list(series.tree.keys)
    numbering = series.numbering.cast(dict.fromkeys(keys, pl.Categorical))
    is_daily = rows["time"].dtype == pl.Date
    start = series.first if is_daily else hours.times[0]
    since = pl.col("time") - pl.lit(start, rows["time"].dtype)
    column = (since.dt.total_days() if is_daily else since.dt.total_hours()).cast(pl.Int32)
    rows = (
        rows.lazy()
        .join(numbering.lazy(), keys, nulls_equal=True, maintain_order="left")
        .with_columns(column=column)
        .drop(*keys, "file", "digest")
        .drop("id", strict=False)
        .collect(engine="streaming")
    )
    columns = rows["column"].to_numpy()
    return Claim(series, rows, columns if is_daily else hours.day.astype(np.int16)[columns])


def _total(tables: list[pl.DataFrame], shape: tuple[int, int]) -> Floats:
    """The sum of the counts in each cell, or the number of visits; NaN where there is no row."""
    sums, has_row = np.zeros(shape, np.float32), np.zeros(shape, bool)
    for rows in (part for table in tables for part in table.iter_slices(_SLICE_ROWS)):
        cell = rows["series"].to_numpy() * shape[1] + rows["column"].to_numpy()
        counts = (
            rows["count"].cast(pl.Float32).fill_null(UNREADABLE).to_numpy()
            if "count" in rows
            else np.float32(1)
        )
        np.add.at(sums.ravel(), cell, counts)
        has_row.ravel()[cell] = True
    sums[~has_row] = np.nan
    return sums
