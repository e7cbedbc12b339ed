"""The evaluation report's plots, as inline SVG. Markers tell lines apart in greyscale."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from forecaster.reporting.charts import BLUE, GREY, INK, STYLE, inline

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_STYLE = STYLE | {"text.parse_math": False, "figure.constrained_layout.use": True}


@matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
def lines(
    x: Sequence[Any], series: Mapping[str, Sequence[float]], x_label: str, y_label: str
) -> Markup:
    axes = (figure := Figure(figsize=(7.2, 2.5))).add_subplot(xlabel=x_label, ylabel=y_label)
    for (name, y), colour, marker in zip(series.items(), cycle(_COLOURS), cycle("os^vDPX*h")):
        axes.plot(x, y, marker=marker, ms=3.5, lw=1, color=colour, label=name[:30])
    axes.grid(axis="y", color=GREY)
    figure.legend(loc="outside right upper", frameon=False)
    return Markup(inline(figure))


@matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
def bars(values: Mapping[str, float], label: str) -> Markup:
    figure = Figure(figsize=(7.2, 0.6 + 0.16 * len(values)))
    axes = figure.add_subplot(xlabel=label)
    axes.barh(list(values)[::-1], list(values.values())[::-1], color=BLUE)
    axes.margins(y=0.01)
    axes.grid(axis="x", color=GREY)
    return Markup(inline(figure))


@matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
def example(columns: Mapping[str, Sequence[Any]], label: str) -> Markup:
    """One node's `time`, `actual`, `mean` and percentiles."""
    axes = (figure := Figure(figsize=(7.2, 2.5))).add_subplot(ylabel=label)
    time = columns["time"]
    for low, high, colour, name in (
        ("p2.5", "p97.5", "#e3eef7", "95%"),
        ("p10", "p90", "#c3d8ea", "80%"),
    ):
        axes.fill_between(
            time, columns[low], columns[high], color=colour, lw=0, label=f"{name} range"
        )
    axes.plot(time, columns["mean"], color=BLUE, label="Forecast")
    axes.plot(time, columns["actual"], ".", color=INK, ms=4, label="Actual")
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=8))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    figure.legend(loc="outside right upper", frameon=False)
    return Markup(inline(figure))
