"""The evaluation report's sections on what matters: ablations, sweeps and importance."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from forecaster.evaluation import measures, plots
from forecaster.evaluation.backtest import Backtest
from forecaster.evaluation.comparison import Comparison
from forecaster.evaluation.layout import Section, Table, measured
from forecaster.evaluation.variants import Variant
from forecaster.forecasting.members import Unavailable
from forecaster.models.hourly import features

TOP_FEATURES = 15
_ON_COUNTS = "It reads plain counts here, as the paper's does, and not the structural forecast."
_VARIANT = {"variant": "Variant"}


def studies(backtest: Backtest, variants: list[Variant], found: Comparison) -> Iterator[Section]:
    for study in found.scored["study"].unique(maintain_order=True):
        rows = found.scored.filter(study=study)
        sites = measures.measure(rows.filter(depth=len(found.tree.levels)), ())
        by_level = measures.measure(rows, ("level",))
        if study == "features":
            yield from _features(backtest, [v for v in variants if v.study == study], sites)
        elif study == "penalty":
            names = ("mae", "asymmetric_rmse_2", "under", "undercount", "bias")
            yield Section("Training with a penalty", "", [measured(sites, _VARIANT, names)])
        elif study == "cascade":
            table = by_level.filter(level=found.tree.keys[-1])
            names = ("rmse", "mae", "smape", "r2", "wape")
            note = f"At the lowest level. {_ON_COUNTS}"
            yield Section("The cascade's ablations", note, [measured(table, _VARIANT, names)])
        elif study == "alpha":
            gaps = found.aggregation_errors.filter(
                pl.col("variant").is_in(sites["variant"].implode())
            )
            tables: list[Table | str] = [
                measured(by_level, _VARIANT | {"level": "Level"}, ("mae", "rmse", "wape")),
                measured(gaps, _VARIANT | {"step": "Summed"}, ("of_forecasts", "of_actuals")),
            ]
            note = "Accuracy after reconciliation, and HAgE before it."
            yield Section("HierSTT's alpha", note, tables)


def settings_used(backtest: Backtest, variants: list[Variant]) -> Section:
    settings, hourly = backtest.settings, backtest.settings.hourly
    sections = {
        "hierstt": settings.hierstt,
        "lightgbm": settings.lightgbm,
        "ridge": hourly.ridge,
        "hourly-lightgbm": hourly.lightgbm,
        "tcn": hourly.tcn,
        "lstm": hourly.lstm,
    }
    blend = settings.forecast.blend | (
        settings.forecast.hour_blend if backtest.plan.unit == "hour" else {}
    )
    used = {name for variant in variants for name in variant.models or blend}
    rows = [
        [
            name,
            ", ".join(f"{k} {v}" for k, v in section.model_dump(exclude_none=True).items())
            or "built-in",
        ]
        for name, section in sections.items()
        if name in used
    ]
    note = (
        "The command forecaster tune searches for better ones. The option --study papers adds"
        " the papers' models,"
        " ablations and sweeps to this report."
    )
    return Section(
        "Models' settings",
        note,
        [Table(["Model", "Settings"], rows, 2)] * bool(rows),
    )


def _features(
    backtest: Backtest, variants: list[Variant], sites: pl.DataFrame
) -> Iterator[Section]:
    table = measured(sites, _VARIANT, ("mae", "rmse", "wape"))
    options = {v.label: backtest.members_of(v).settings.hourly for v in variants}
    counts = {n: o.ridge.top_features or features.used(o).sum() for n, o in options.items()}
    table = Table([*table.head, "Features"], [[*row, str(counts[row[0]])] for row in table.rows])
    errors = dict(sites.select("variant", "mae").rows())
    rises = {
        name.removeprefix("without "): 100 * (error / errors[variants[0].label] - 1)
        for name, error in errors.items()
        if name.startswith("without ")
    }
    plot = plots.bars(
        dict(sorted(rises.items(), key=lambda item: -item[1])), "Rise in MAE without it, %"
    )
    yield Section("Feature groups", f"Ridge, on parts of its features. {_ON_COUNTS}", [table, plot])
    with suppress(Unavailable):
        state = backtest.members_of(variants[0]).state("ridge", backtest.plan.times[-1].date())
        top = np.argsort(-state["importance"])[:TOP_FEATURES]
        values = {features.NAMES[feature][1]: 100 * state["importance"][feature] for feature in top}
        plot = plots.bars(values, "Change in the next hour's forecast, % of the mean")
        yield Section(
            "Ridge's main features",
            "For one standard deviation of each, at the last issue time.",
            [plot],
        )
