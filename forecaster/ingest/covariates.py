"""Rows with other measurements as daily covariates of places."""

import numpy as np
import polars as pl

from forecaster.core.covariates import Covariate
from forecaster.core.hierarchy import sort_key
from forecaster.errors import InputError
from forecaster.ingest import names
from forecaster.ingest.rows import COVARIATE
from forecaster.ingest.series import Series
from forecaster.settings import Settings
from forecaster.settings.sources import Source


def with_places(
    rows: pl.DataFrame, source: Source, series: Series, settings: Settings
) -> pl.DataFrame:
    """Rows with the `node` that they are about. Places with no arrivals are left out."""
    tree = series.tree
    levels = tuple(level for level in tree.levels if level in source.columns | source.fixed)
    if not levels:
        return rows.with_columns(node=0)
    nodes = [
        (*(sort_key(node)[tree.levels.index(level)] for level in levels), tree.index[node])
        for node in tree.nodes[tree.at(tree.levels.index(levels[-1]) + 1)]
    ]
    places = pl.DataFrame(nodes, [*levels, "node"], orient="row")
    found = rows.with_columns(names.identity(levels, settings)).join(places, levels)
    if found.is_empty():
        raise InputError(
            f"Source {source.name!r} has no {levels[-1]} that has arrivals. Check its names."
        )
    return found


def daily_means(rows: pl.DataFrame, source: Source, series: Series) -> list[Covariate]:
    """Daily means per place."""
    day = (pl.col("time").dt.date() - series.first).dt.total_days()
    found = []
    for name in source.all_covariates:
        known = rows.filter(day >= 0).select("node", day=day, value=COVARIATE + name).drop_nulls()
        means = known.sort("value").group_by("node", "day").mean()
        if len(means):
            nodes, row = np.unique(means["node"], return_inverse=True)
            days = means["day"].to_numpy()
            values = np.full((len(nodes), days.max() + 1), np.nan, np.float32)
            values[row, days] = means["value"]
            places = tuple(series.tree.nodes[node] for node in nodes)
            found.append(Covariate(name, name in source.known_ahead, places, values))
    return found
