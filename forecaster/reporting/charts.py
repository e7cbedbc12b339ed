"""Charts of a forecast with its range, as inline SVG. They read in greyscale."""

import io
import re
from dataclasses import dataclass, field

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from forecaster.core.arrays import Floats

INK, BLUE, BAND, GREY = "#1c2530", "#14568c", "#c3d8ea", "#d9dde2"
STYLE = {
    "font.size": 9,
    "svg.hashsalt": "forecaster",
    "svg.fonttype": "none",
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "ytick.left": False,
    "axes.axisbelow": True,
}


@dataclass(frozen=True)
class Chart:
    """The forecast starts at step 0, and `actual` and `earlier` forecasts end at step -1."""

    mean: Floats
    low: Floats
    high: Floats
    ticks: dict[int, str]
    wide: bool = False
    actual: Floats = field(default_factory=lambda: np.zeros(0))
    earlier: Floats = field(default_factory=lambda: np.zeros(0))
    holidays: tuple[int, ...] = ()


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def svg(chart: Chart) -> str:
    figure = Figure(figsize=(7.2, 2.3) if chart.wide else (3.6, 1.75))
    axes = figure.add_axes((0.11, 0.15, 0.85, 0.82) if chart.wide else (0.12, 0.22, 0.83, 0.74))
    ahead, past = np.arange(len(chart.mean)), np.arange(-len(chart.actual), 0)
    axes.fill_between(ahead, chart.low, chart.high, color=BAND, lw=0)
    axes.plot(ahead, chart.mean, color=BLUE, lw=2)
    if len(past):
        axes.plot(past, chart.earlier, color=BLUE, lw=1, ls="--")
        axes.plot(past, chart.actual, ".-", color=INK, lw=1, ms=5)
        axes.axvline(-0.5, color=INK, lw=0.7, ls=":")
    if chart.holidays:
        foot = np.full(len(chart.holidays), 0.035)
        axes.plot(chart.holidays, foot, "^", color=INK, ms=6, transform=axes.get_xaxis_transform())
    axes.margins(x=0.01, y=0.12)
    bottom, top = axes.get_ylim()
    axes.set_ylim(max(bottom, 0) * chart.wide, max(top, 1))
    axes.set_xticks(list(chart.ticks), chart.ticks.values())
    axes.grid(axis="y", color=GREY)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    return inline(figure)


def inline(figure: Figure) -> str:
    """As an element that takes its width and font from the page."""
    drawing = io.StringIO()
    figure.savefig(
        drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    text = drawing.getvalue()
    text = re.sub(r' width="[\d.]+pt" height="[\d.]+pt"', "", text[text.index("<svg") :], count=1)
    text = re.sub(r"font-family: [^;\"]+", "font-family: 'Report Sans', sans-serif", text)
    return re.sub(
        r' id="(?:figure|axes|patch|line2d|text|xtick|ytick|matplotlib|Fill)[^"]*"', "", text
    )


def spark(mean: Floats, low: Floats, high: Floats, normal: Floats) -> dict[str, str]:
    """The points of a small chart's lines, in a box of 100 by 30."""
    bottom, top = min(low.min(), normal.min()), max(high.max(), normal.max()) + 1e-9
    x = np.linspace(0, 100, len(mean))

    def points(values: Floats) -> list[str]:
        heights = 29 - 28 * (values - bottom) / (top - bottom)
        return [f"{a:.1f},{b:.1f}" for a, b in zip(x, heights, strict=True)]

    lines = {
        "band": points(high) + points(low)[::-1],
        "mean": points(mean),
        "normal": points(normal),
    }
    return {name: " ".join(line) for name, line in lines.items()}
