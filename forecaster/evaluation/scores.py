"""How a backtest's forecasts compare with what happened."""

import polars as pl

from forecaster.core.record import Record
from forecaster.core.tables import Unit, history_table


def scores(forecasts: pl.DataFrame, record: Record, unit: Unit) -> pl.DataFrame:
    """Per model and level, in percent. A sum is scored only where all its parts were observed."""
    keys = record.hierarchy.keys
    counts = history_table(record, unit)
    parts = forecasts.filter(pl.col(keys[-1]).is_not_null()).join(counts, ["time", *keys], "left")
    actual, low, high = pl.col("actual"), pl.col("p10"), pl.col("p90")
    tables = []
    for depth, level in enumerate(("total", *keys)):
        at_depth = pl.sum_horizontal(pl.col(keys).is_not_null()) == depth
        on = ["time", *keys[:depth]]
        rows = forecasts.filter(at_depth)
        sums = parts.group_by("issued", "model", *on).agg(
            actual=pl.sum("count"), whole=pl.col("state").eq_missing("observed").all()
        )
        scored = rows.join(sums.filter("whole"), ["issued", "model", *on])
        tables.append(
            scored.group_by("model").agg(
                level=pl.lit(level),
                forecasts=pl.len(),
                wape=100 * (actual - pl.col("p50")).abs().sum() / actual.sum(),
                bias=100 * (pl.col("mean") - actual).sum() / actual.sum(),
                # An outcome on an end of the range counts half, as counts are whole numbers.
                cover80=50 * ((actual - low).sign() + (high - actual).sign()).mean(),
            )
        )
    return pl.concat(tables).sort("model", maintain_order=True)


def as_text(table: pl.DataFrame) -> str:
    if table.is_empty():
        return "None of the forecast times has been observed yet, so there is nothing to score."
    with pl.Config(
        tbl_formatting="NOTHING",
        tbl_hide_dataframe_shape=True,
        tbl_hide_column_data_types=True,
        tbl_cell_numeric_alignment="RIGHT",
        tbl_rows=-1,
        fmt_str_lengths=60,
        float_precision=1,
    ):
        return str(table.rename({name: f"{name} %" for name in ("wape", "bias", "cover80")}))
