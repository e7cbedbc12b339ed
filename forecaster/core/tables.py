"""Forecasts and counts as the tables that users get."""

from datetime import timedelta
from pathlib import Path
from typing import IO, Literal

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats, Ints
from forecaster.core.forecast import Forecast
from forecaster.core.health import State
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.ranges import PERCENTILES, Ranges, by_week
from forecaster.core.record import Record
from forecaster.errors import InputError

Unit = Literal["day", "hour"]


def daily_table(forecast: Forecast, ranges: Ranges) -> pl.DataFrame:
    days = ranges.daily.shape[1]
    nodes = np.arange(len(forecast.hierarchy.nodes))
    times = pl.Series("time", forecast.days.dates[:days])
    return forecast_table(forecast, nodes, times, forecast.daily[:, :days], ranges.daily)


def weekly_table(forecast: Forecast, ranges: Ranges) -> pl.DataFrame:
    """Totals of each seven days from the issue date; `time` is the first of them."""
    days = 7 * ranges.weekly.shape[1]
    nodes = np.arange(len(forecast.hierarchy.nodes))
    times = pl.Series("time", forecast.days.dates[:days:7])
    return forecast_table(forecast, nodes, times, by_week(forecast.daily[:, :days]), ranges.weekly)


def explanation_table(forecast: Forecast, parts: dict[str, Floats], days: int) -> pl.DataFrame:
    tree = forecast.hierarchy
    grid = _grid(tree, np.arange(len(tree.nodes)), pl.Series("time", forecast.days.dates[:days]))
    columns = (parts | {"mean": forecast.daily}).items()
    return grid.select(
        forecast.issued(pl.Date()),
        pl.all(),
        *(pl.Series(name, tree.sum_up(v[:, :days]).ravel()).round(6) for name, v in columns),
        model=pl.lit(forecast.model),
    )


def hourly_table(forecast: Forecast, ranges: Ranges) -> pl.DataFrame:
    """For the nodes whose sites all have hourly data."""
    span = slice(forecast.start, forecast.start + ranges.hourly.shape[1])
    nodes = np.flatnonzero(forecast.hierarchy.wholly_in(forecast.has_hours))
    times = forecast.hours.times[span]
    return forecast_table(forecast, nodes, times, forecast.hourly[:, span], ranges.hourly)


def forecast_table(
    forecast: Forecast, nodes: Ints, times: pl.Series, means: Floats, ranges: Floats
) -> pl.DataFrame:
    """`means` is (series, times), and `ranges` (every node, times, percentiles)."""
    return (
        _grid(forecast.hierarchy, nodes, times)
        .select(forecast.issued(times.dtype), pl.all())
        .with_columns(
            pl.Series("mean", forecast.hierarchy.sum_up(means)[nodes].ravel()),
            *(
                pl.Series(f"p{percentile:g}", ranges[nodes, :, column].ravel(), pl.Int64)
                for column, percentile in enumerate(PERCENTILES)
            ),
            model=pl.lit(forecast.model),
        )
    )


def history_table(record: Record, unit: Unit) -> pl.DataFrame:
    """Each series' reported count and state at each time, sorted by time and then series."""
    daily, hourly = record.judged
    tree, days = record.hierarchy, record.daily.shape[1]
    if unit == "day":
        counts = daily
        times = pl.date_range(record.first, record.end - timedelta(1), eager=True).alias("time")
    elif hourly:
        counts, times = hourly, record.calendar.hours(record.first, days).times
    else:
        raise InputError("No source has hourly counts or visits. Use --unit day.")
    names = pl.Series("state", [state.name.lower() for state in State])
    table = _grid(tree, np.arange(len(tree.nodes))[tree.series_rows], times).with_columns(
        pl.Series("count", counts.reported.ravel(), nan_to_null=True).cast(pl.Int64),
        names.gather(counts.state[tree.site_of].ravel()),
    )
    return table.sort("time", maintain_order=True)


def _grid(hierarchy: Hierarchy, nodes: Ints, times: pl.Series) -> pl.DataFrame:
    """A row per node and time, node by node. Keys below a node's depth are null."""
    width = len(hierarchy.keys)
    paths = [(*hierarchy.nodes[node], *[None] * width)[:width] for node in nodes]
    keys = pl.DataFrame(paths, dict.fromkeys(hierarchy.keys, pl.String), orient="row")
    pairs = keys.join(times.to_frame(), how="cross", maintain_order="left_right")
    return pairs.select("time", *hierarchy.keys)


def write_csv(table: pl.DataFrame, target: Path | IO[bytes]) -> None:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    safe = table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@])", "'${1}"))
    safe.write_csv(target, datetime_format="%Y-%m-%dT%H:%M:%S%:z")
