"""How forecasts compare with what happened, as Polars aggregations over scored rows."""

from collections.abc import Sequence

import polars as pl
from scipy.stats import poisson

from forecaster.core.ranges import PERCENTILES

PENALTIES = (1, 1.5, 2, 2.5, 3)
BANDS = ("low", "medium", "high")
_actual, _mean = pl.col("actual"), pl.col("mean")
_miss = _actual - _mean


def asymmetric_rmse(penalty: float) -> pl.Expr:
    return (_miss**2 * pl.when(_miss > 0).then(penalty).otherwise(1)).mean().sqrt()


def _share(top: pl.Expr, bottom: pl.Expr = _actual) -> pl.Expr:
    return pl.when(bottom.sum() > 0).then(100 * top.sum() / bottom.sum())


def _coverage(low: str, high: str) -> pl.Expr:
    """An outcome on an end of the range counts half, as counts are whole numbers."""
    return 50 * ((_actual - pl.col(low)).sign() + (pl.col(high) - _actual).sign()).mean()


def _pinball(percentile: float) -> pl.Expr:
    over, share = _actual - pl.col(f"p{percentile:g}"), percentile / 100
    return pl.max_horizontal(share * over, (share - 1) * over)


_quantile_loss = pl.mean_horizontal(map(_pinball, PERCENTILES))
# Each is of `mean`, other than those of the ranges. Shares are in percent.
MEASURES = {
    "mae": _miss.abs().mean(),
    "rmse": asymmetric_rmse(1),
    "wape": _share(_miss.abs()),
    "smape": (200 * _miss.abs() / (_actual + _mean)).fill_nan(0).mean(),
    "r2": pl.when(_actual.var() > 0).then(1 - (_miss**2).mean() / _actual.var(ddof=0)),
    "bias": _share(-_miss),
    **{f"asymmetric_rmse_{penalty:g}": asymmetric_rmse(penalty) for penalty in PENALTIES},
    "undercount": _miss.filter(_miss > 0).mean(),
    "under": 100 * (_miss > 0).mean(),
    "over": 100 * (_miss < 0).mean(),
    "quantile_loss": _quantile_loss.mean(),
    "cover80": _coverage("p10", "p90"),
    "cover90": _coverage("p5", "p95"),
    "cover95": _coverage("p2.5", "p97.5"),
    "width80": (pl.col("p90") - pl.col("p10")).mean(),
    "width90": (pl.col("p95") - pl.col("p5")).mean(),
    "width95": (pl.col("p97.5") - pl.col("p2.5")).mean(),
    "floor": _share(pl.col("noise")),
    "above_floor": _share(_miss.abs() - pl.col("noise")),
}


def measure(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Each variant's measures in each group: the mean over its seeds, and `*_sd` between them."""
    rows = rows.drop_nulls("actual")
    means = rows["mean"].to_numpy()
    # The mean absolute miss of a Poisson count from its true rate.
    rows = rows.with_columns(noise=2 * means * poisson.pmf(means // 1, means))
    by_seed = rows.group_by("variant", "seed", *by, maintain_order=True).agg(
        count=pl.len(), **MEASURES
    )
    return _over_seeds(by_seed, by, list(MEASURES))


def confusion(rows: pl.DataFrame) -> pl.DataFrame:
    """Per variant, the count of each pair of bands: what `happened`, and what was `forecast`."""

    def band(value: pl.Expr) -> pl.Expr:
        return (value > pl.col("low_cut")).cast(pl.Int64) + (value > pl.col("high_cut"))

    rows = rows.filter(seed=0).drop_nulls(["actual", "low_cut"])
    return rows.group_by("variant", happened=band(_actual), forecast=band(_mean.round())).len(
        "count"
    )


def aggregation_errors(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """HAgE, before reconciliation: the WAPE of a `lower` depth's sums at an `upper` one.

    `of_forecasts` is against the upper depth's own forecasts, and `of_actuals` against outcomes.
    """
    rows, tables = rows.drop_nulls("base"), []
    for lower in range(1, len(keys) + 1):
        for upper in range(lower):
            on = ["variant", "seed", "issued", "time", *keys[:upper]]
            sums = rows.filter(depth=lower).group_by(on).agg(summed=pl.sum("base"))
            pairs = rows.filter(depth=upper).join(sums, on, maintain_order="left")
            summed = pl.col("summed")
            tables.append(
                pairs.group_by("variant", "seed", maintain_order=True).agg(
                    lower=pl.lit(lower),
                    upper=pl.lit(upper),
                    count=pl.len(),
                    of_forecasts=_share((summed - pl.col("base")).abs(), pl.col("base")),
                    of_actuals=_share((summed - _actual).abs()),
                )
            )
    return _over_seeds(pl.concat(tables), ("lower", "upper"), ["of_forecasts", "of_actuals"])


def _over_seeds(table: pl.DataFrame, by: Sequence[str], names: list[str]) -> pl.DataFrame:
    return table.group_by("variant", *by, maintain_order=True).agg(
        pl.first("count"), pl.mean(*names), pl.col(names).std().name.suffix("_sd")
    )
