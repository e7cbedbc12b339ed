"""A backtest's rows as the findings that its table and its report show."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl
from statsmodels.stats.multitest import multipletests

from forecaster.core.arrays import Floats
from forecaster.core.hierarchy import Hierarchy
from forecaster.evaluation import measures, significance
from forecaster.evaluation.backtest import SCORING
from forecaster.evaluation.plan import Plan
from forecaster.models.registry import MODELS

LEVEL = 0.05


@dataclass(frozen=True)
class Pair:
    """`p` is Diebold-Mariano's, and `adjusted` allows for every pair tested, by Holm's method."""

    first: str
    second: str
    statistic: float
    p: float
    adjusted: float
    wilcoxon: float | None

    @property
    def luck(self) -> str:
        if self.adjusted < LEVEL:
            return "more than luck"
        return "perhaps more than luck" if self.p < LEVEL else "which could be luck"


@dataclass(frozen=True)
class Comparison:
    """Models are ranked and tested by their absolute error at the sites."""

    rows: pl.DataFrame
    tree: Hierarchy
    plan: Plan

    @cached_property
    def _labelled(self) -> pl.DataFrame:
        """A model for which another stood in is not given the credit, or the blame."""
        replaced = self.rows.filter(pl.col("model").str.contains(" instead of "), study="")
        names = {
            name: f"{name} (unfitted at {count} of {self.plan.issues})"
            for name, count in replaced.group_by("variant").agg(pl.n_unique("issued")).rows()
        }
        return self.rows.with_columns(pl.col("variant").replace(names))

    @cached_property
    def scored(self) -> pl.DataFrame:
        levels = pl.Series(["total", *self.tree.keys])
        return self._labelled.drop_nulls("actual").with_columns(
            level=pl.lit(levels).gather(pl.col("depth"))
        )

    @cached_property
    def models(self) -> pl.DataFrame:
        """The rows that belong to no study."""
        return self.scored.filter(study="")

    @cached_property
    def sites(self) -> pl.DataFrame:
        return self.models.filter(depth=len(self.tree.levels))

    @cached_property
    def ranking(self) -> pl.DataFrame:
        return measures.measure(self.sites, ()).sort("mae", maintain_order=True)

    @cached_property
    def by_level(self) -> pl.DataFrame:
        return measures.measure(self.models, ("level",))

    @cached_property
    def aggregation_errors(self) -> pl.DataFrame:
        """With each pair of depths in words, as `step`."""
        table, levels = (
            measures.aggregation_errors(self._labelled, self.tree.keys),
            ("total", *self.tree.keys),
        )
        steps = [f"{levels[a]} to {levels[b]}" for a, b in table.select("lower", "upper").rows()]
        return table.with_columns(pl.Series("step", steps, pl.String)).sort(
            "variant", maintain_order=True
        )

    def forecasts(self) -> pl.DataFrame:
        """As a run's table. Where a model's name would not tell rows apart, it is the variant's."""
        variant, model, seed = pl.col("variant"), pl.col("model"), pl.col("seed")
        name = pl.when(variant.is_in(["blend", *MODELS])).then(model).otherwise(variant)
        name = pl.when(seed > 0).then(pl.format("{}, seed {}", name, seed)).otherwise(name)
        return self.rows.with_columns(model=name).drop(SCORING)

    def losses(self, loss: pl.Expr) -> dict[str, Floats]:
        """Per model, best first: the aggregate `loss` at each issue time."""
        table = self.sites.group_by("variant", "issued").agg(loss=loss).sort("issued")
        return {n: table.filter(variant=n)["loss"].to_numpy() for n in self.ranking["variant"]}

    @cached_property
    def errors(self) -> dict[str, Floats]:
        """Per model and issue time, scaled so that their mean is the model's MAE."""
        seeds = pl.col("seed").n_unique()
        sums = self.losses((pl.col("actual") - pl.col("mean")).abs().sum() / seeds)
        counts = self.losses(pl.len() / seeds)
        return {name: values / counts[name].mean() for name, values in sums.items()}

    @cached_property
    def pairs(self) -> list[Pair]:
        overlap = self.plan.overlap
        tests = {
            (a, b): test
            for a, b in combinations(self.errors, 2)
            if (test := significance.diebold_mariano(self.errors[a], self.errors[b], overlap))
        }
        adjusted = multipletests([p for _, p in tests.values()], method="holm")[1] if tests else []
        return [
            Pair(a, b, *test, p, significance.wilcoxon(self.errors[a], self.errors[b], overlap))
            for ((a, b), test), p in zip(tests.items(), adjusted, strict=True)
        ]

    def verdict(self) -> list[str]:
        """Which model is best, by how much, and whether that is luck."""
        errors = {name: float(np.mean(values)) for name, values in self.errors.items()}
        best, *others = errors
        wape, floor = self.ranking.select("wape", "floor").row(0)
        miss = f"{errors[best]:.2f} patients" + ("" if wape is None else f", or {wape:.1f}%")
        level = self.tree.levels[-1]
        lines = [f"{best} had {'the least' if others else 'a'} mean miss by {level}: {miss}."]
        lines += [] if floor is None else [f"Count noise alone would leave {floor:.1f}%."]
        pairs = {pair.second: pair for pair in self.pairs if pair.first == best}
        for name in others:
            if np.array_equal(self.errors[name], self.errors[best]):
                lines.append(f"{name} gave the same forecasts.")
                continue
            luck = (
                pairs[name].luck if name in pairs else "too few issue times to tell that from luck"
            )
            gain = 1 - errors[best] / errors[name] if errors[name] else 0
            lines.append(f"{best} missed by {gain:.1%} less than {name}, {luck}.")
        return lines

    def as_text(self) -> str:
        if self.sites.is_empty():
            return "None of the forecast times has been observed yet, so there is nothing to score."
        shares = {name: f"{name} %" for name in ("wape", "bias", "cover80")}
        table = self.by_level.select("variant", "level", "count", "mae", *shares)
        if len(self.tree.sites) == 1:
            table = table.filter(pl.col("level").is_in(self.tree.keys[len(self.tree.levels) - 1 :]))
        with pl.Config(
            tbl_formatting="NOTHING",
            tbl_hide_dataframe_shape=True,
            tbl_hide_column_data_types=True,
            tbl_cell_numeric_alignment="RIGHT",
            tbl_rows=-1,
            tbl_width_chars=200,
            fmt_str_lengths=60,
            float_precision=2,
        ):
            text = str(table.rename(shares | {"variant": "model", "count": "forecasts"}))
        return "\n".join([text, "", *self.verdict()])
