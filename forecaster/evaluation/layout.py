"""The pieces of the evaluation report, and how measures are printed in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from forecaster.evaluation.measures import PENALTIES

# Each measure's heading and decimal places.
_FORMS = {
    "mae": ("MAE", 2),
    "rmse": ("RMSE", 2),
    "wape": ("WAPE %", 2),
    "smape": ("sMAPE %", 1),
    "r2": ("R²", 3),
    "bias": ("Bias %", 1),
    **{f"asymmetric_rmse_{p:g}": (f"Asym. RMSE, penalty {p:g}", 2) for p in PENALTIES},
    "undercount": ("Average undercount", 2),
    "under": ("Under %", 1),
    "over": ("Over %", 1),
    "quantile_loss": ("Quantile loss", 3),
    **{f"cover{level}": (f"Held by {level}%", 1) for level in (80, 90, 95)},
    **{f"width{level}": (f"Width of {level}%", 1) for level in (80, 90, 95)},
    "floor": ("Noise floor %", 2),
    "above_floor": ("WAPE above floor", 2),
    "of_forecasts": ("Against forecasts %", 2),
    "of_actuals": ("Against actuals %", 2),
}


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are text."""

    head: list[str]
    rows: list[list[str]]
    labels: int = 1


@dataclass(frozen=True)
class Section:
    """`parts` are tables and plots."""

    title: str
    note: str
    parts: list[Table | str] = field(default_factory=list)


def measured(table: pl.DataFrame, labels: dict[str, str], names: Sequence[str]) -> Table:
    """A row for each of the `table`'s, with its `labels` (column: heading) and then measures."""
    rows = [
        [*(str(row[c]) for c in labels), *(cell(row, n) for n in names)] for row in table.to_dicts()
    ]
    return Table([*labels.values(), *(_FORMS[name][0] for name in names)], rows, len(labels))


def across(
    table: pl.DataFrame, label: str, heading: str, name: str, models: Sequence[str]
) -> Table:
    """One measure, with a row for each `label` and a column for each model."""
    cells = {(row[label], row["variant"]): cell(row, name) for row in table.to_dicts()}
    labels = table[label].unique(maintain_order=True)
    return Table(
        [heading, *models], [[str(at), *(cells.get((at, m), "") for m in models)] for at in labels]
    )


def cell(row: dict[str, Any], name: str) -> str:
    """With the standard deviation between seeds, where there were several."""
    value, spread, places = row[name], row[f"{name}_sd"], _FORMS[name][1]
    if value is None:
        return ""
    return f"{value:,.{places}f}" + ("" if spread is None else f" ±{spread:.{places}f}")


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
