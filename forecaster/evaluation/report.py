"""What the evaluation report says, and its files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from forecaster.core.tables import write_csv
from forecaster.evaluation import measures, plots, significance
from forecaster.evaluation.backtest import Backtest
from forecaster.evaluation.comparison import LEVEL, Comparison
from forecaster.evaluation.layout import Section, Table, across, measured, p_value
from forecaster.evaluation.studies import settings_used, studies
from forecaster.evaluation.variants import Variant
from forecaster.reporting.output import drafted
from forecaster.reporting.pdf import to_pdf
from forecaster.templating import render

_MODEL = {"variant": "Model"}
_LEAD_BANDS = {"day": (1, 3, 7, 14, 21, 28, 56), "hour": (1, 3, 12, 24, 72, 168)}
EXAMPLE_TIMES = 168


def write_report(
    backtest: Backtest, variants: list[Variant], found: Comparison, folder: Path
) -> Path:
    """Returns the page's path."""
    keys = list(found.tree.keys)
    sections = [
        *_accuracy(found, backtest),
        *_luck(found),
        *_breakdowns(found),
        *_caution(found),
        *_ranges(found),
        *_coherence(found),
        *studies(backtest, variants, found),
        settings_used(backtest, variants),
    ]
    fallbacks = found.scored.filter(pl.col("model").str.contains(" without | instead of "))
    counts = fallbacks.group_by("variant", "model", maintain_order=True).agg(pl.n_unique("issued"))
    values = {
        "title": f"{backtest.settings.name}: {backtest.target} by {found.plan.unit}",
        "notice": backtest.settings.notice,
        "logo": None,
        "cautions": [
            f"At {n} issue times, {label} is “{model}”." for label, model, n in counts.rows()
        ],
        "plan": found.plan,
        "verdict": found.verdict(),
        "sections": sections,
    }
    with drafted(folder) as draft:
        html = render("evaluation.html.j2", **values)
        (draft / "evaluation.html").write_text(html, "utf-8")
        (draft / "evaluation.pdf").write_bytes(to_pdf(html))
        for name, by in (("level", ["level"]), ("node", keys), ("lead", ["level", "lead"])):
            write_csv(measures.measure(found.scored, ["study", *by]), draft / f"by-{name}.csv")
    return folder / "evaluation.html"


def _accuracy(found: Comparison, backtest: Backtest) -> Iterator[Section]:
    level = found.tree.levels[-1]
    names = ("mae", "rmse", "wape", "smape", "r2", "bias", "above_floor")
    yield Section(
        f"Accuracy by {level}",
        "Of the mean forecast, best first. A positive bias is too high. The floor is the WAPE that"
        " Poisson noise would leave if the true rate were known."
        + " ± is the spread between seeds."
        * bool(found.models["seed"].max()),
        [measured(found.ranking, _MODEL, names)],
    )
    best = found.ranking["variant"][0]
    rows = found.models.filter(variant=best, seed=0, depth=found.models["depth"].min() or 0)
    rows = rows.filter(*(pl.col(key).eq_missing(rows[key][0]) for key in found.tree.keys))
    rows = rows.sort("time", "issued").unique("time", keep="last", maintain_order=True)
    rows = rows.tail(EXAMPLE_TIMES).select("time", "actual", "mean", "^p[0-9.]+$")
    if found.plan.unit == "hour":
        rows = rows.with_columns(pl.col("time").dt.replace_time_zone(None))
    yield Section(
        "The last forecasts",
        f"The top of the hierarchy, each time as last forecast by {best}.",
        [plots.example(rows.to_dict(as_series=False), backtest.target.capitalize())],
    )


def _luck(found: Comparison) -> Iterator[Section]:
    overlap = found.plan.overlap
    squares = found.losses(measures.asymmetric_rmse(2) ** 2)
    intervals = []
    for name, errors in found.errors.items():
        mae, square = (significance.interval(v, overlap) for v in (errors, squares[name]))
        if mae and square:
            ends = (mae, np.sqrt(np.clip(square, 0, None)))
            intervals.append([name, *(f"{low:,.2f} to {high:,.2f}" for low, high in ends)])
    tests = [
        [
            f"{pair.first} against {pair.second}",
            pair.first if pair.adjusted < LEVEL else "cannot tell",
            f"{pair.statistic:.2f}",
            *map(p_value, (pair.p, pair.adjusted, pair.wilcoxon)),
        ]
        for pair in found.pairs
    ]
    tables = [
        Table(["Model", "MAE, 95% interval", "Asym. RMSE, penalty 2"], intervals),
        Table(["Pair", "Better", "Diebold-Mariano", "p", "Adjusted p", "Wilcoxon p"], tests, 2),
    ]
    overall = significance.friedman(list(found.errors.values()), overlap)
    note = (
        "Issue times whose horizons overlap are resampled and tested together. Two intervals can"
        " overlap though one model is always better, so go by the tests. The adjusted p allows for"
        " testing every pair."
        if intervals or tests
        else "There are too few issue times, for a horizon this long, to tell."
    )
    note += " Intervals and rank tests need more issue times." * bool(tests and not intervals)
    note += "" if overall is None else f" Friedman's test that all are equal: p {p_value(overall)}."
    yield Section("Is it luck?", note, [table for table in tables if table.rows])


def _breakdowns(found: Comparison) -> Iterator[Section]:
    models, unit = found.ranking["variant"].to_list(), found.plan.unit
    if len(found.tree.series) > 1:
        labels = _MODEL | {"level": "Level"}
        names = ("mae", "rmse", "wape", "bias", "floor", "cover80")
        yield Section("By level", "", [measured(found.by_level, labels, names)])

    edges = np.array(
        [*(e for e in _LEAD_BANDS[unit] if e < found.plan.horizon), found.plan.horizon]
    )
    bands = [
        f"{a + 1} to {b}" if b > a + 1 else str(b) for a, b in zip([0, *edges], edges, strict=False)
    ]
    band = pl.Series(bands).gather(np.searchsorted(edges, found.sites["lead"]))
    by_lead = measures.measure(found.sites.with_columns(band=band).sort("lead"), ("band",))
    parts: list[Table | str] = [
        across(by_lead, "band", f"{unit.capitalize()}s ahead", "mae", models)
    ]
    if len(parts[0].rows) > 1:  # type: ignore[union-attr]
        series = {name: by_lead.filter(variant=name)["mae"].to_list() for name in models}
        leads = by_lead["band"].unique(maintain_order=True).to_list()
        parts.append(plots.lines(leads, series, f"{unit.capitalize()}s ahead", "MAE"))
    yield Section("MAE by lead", "", parts)

    months = found.sites["time"].dt.strftime("%Y-%m")
    period = months if months.n_unique() <= 14 else found.sites["time"].dt.strftime("%Y Q%q")
    by_period = measures.measure(
        found.sites.with_columns(period=period).sort("period"), ("period",)
    )
    note = "The window expands: each forecast is trained on everything before it."
    yield Section("MAE by period", note, [across(by_period, "period", "Period", "mae", models)])

    if len(found.tree.sites) > 1:
        place = pl.concat_str(found.tree.levels, separator=" / ")
        by_site = measures.measure(found.sites.with_columns(_place=place), ("_place",))
        level = found.tree.levels[-1]
        yield Section(
            f"WAPE % by {level}",
            "",
            [across(by_site, "_place", level.capitalize(), "wape", models)],
        )


def _caution(found: Comparison) -> Iterator[Section]:
    penalised = [f"asymmetric_rmse_{penalty:g}" for penalty in measures.PENALTIES]
    yield Section(
        "Under-forecasts",
        "Asymmetric RMSE counts an under-forecast's square as many times as the penalty.",
        [measured(found.ranking, _MODEL, [*penalised, "undercount", "under", "over"])],
    )
    counts, rows = measures.confusion(found.sites), []
    for name in found.ranking["variant"]:
        matrix = np.zeros((3, 3), int)
        for _, happened, forecast, count in counts.filter(variant=name).rows():
            matrix[happened, forecast] = count
        shares = [(matrix.trace(), matrix.sum()), (matrix[2, 2], matrix[2].sum())]
        cells = [" / ".join(f"{count:,}" for count in row) for row in matrix]
        rows.append([name, *cells, *(f"{100 * top / n:.1f}" if n else "" for top, n in shares)])
    head = ["Model", *(f"Was {band}" for band in measures.BANDS), "Right %", "Highs caught %"]
    yield Section(
        "Low, medium and high",
        "How often each was forecast low / medium / high. The bands are the thirds of each place's"
        " outcomes before the first issue time.",
        [Table(head, rows)],
    )


def _ranges(found: Comparison) -> Iterator[Section]:
    names = [
        "quantile_loss",
        *(f"{kind}{level}" for level in (80, 90, 95) for kind in ("cover", "width")),
    ]
    note = "The share of outcomes that each range held. One on an end counts half."
    yield Section("Ranges", note, [measured(found.ranking, _MODEL, names)])


def _coherence(found: Comparison) -> Iterator[Section]:
    table = found.aggregation_errors.filter(
        pl.col("variant").is_in(found.ranking["variant"].implode())
    )
    if len(found.tree.series) > 1 and len(table):
        yield Section(
            "Coherence before reconciliation (HAgE)",
            "How far one level's sums are from a higher level's own forecasts, and from its"
            " outcomes. Published forecasts are reconciled, and add up exactly.",
            [measured(table, _MODEL | {"step": "Summed"}, ("of_forecasts", "of_actuals"))],
        )
