"""Charts of a forecast with its range. They read in greyscale."""

import base64
import io
from datetime import timedelta

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from forecaster.core.arrays import Floats
from forecaster.core.health import State
from forecaster.core.ranges import P10, P90
from forecaster.staffing.outlook import Outlook

INK, BLUE, BAND, GREY = "#1c2530", "#14568c", "#c3d8ea", "#d9dde2"
PAST_DAYS = 28
_STYLE = {
    "font.size": 11,
    "svg.hashsalt": "forecaster",
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "ytick.left": False,
    "axes.axisbelow": True,
}


@matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
def daily_chart(outlook: Outlook, node: int) -> str:
    """Recent days, then the forecast. A day that some part did not report is a gap."""
    history, tree = outlook.history, outlook.history.hierarchy
    shut = history.closed[tree.site_of] | (history.daily.state == State.OUTSIDE)[tree.site_of]
    actual = tree.sum_up(np.where(shut, 0, history.actual)[:, -PAST_DAYS:])[node]
    actual[history.weight[node, -PAST_DAYS:] == 0] = np.nan
    ahead = np.arange(outlook.days)
    axes = _axes()
    axes.plot(np.arange(-len(actual), 0), actual, ".-", color=INK, lw=1, ms=5, label="Actual")
    _forecast(axes, ahead, outlook.whole[node].astype(float), outlook.ranges.daily[node])
    axes.axvline(-0.5, color=INK, lw=0.7, ls=":")

    first = history.issue - timedelta(len(actual))
    days = history.calendar_of(node).days(first, len(actual) + outlook.days)
    if len(holidays := np.flatnonzero(days.is_holiday) - len(actual)):
        marks = np.full(len(holidays), 0.035)
        axes.plot(
            holidays,
            marks,
            "^",
            color=INK,
            ms=6,
            transform=axes.get_xaxis_transform(),
            label="Holiday",
        )
    mondays = np.flatnonzero(days.weekday == 0)[:: 1 + len(days) // 70]
    labels = [f"{day.day} {day:%b}" for day in days.dates[mondays].tolist()]
    axes.set_xticks(mondays - len(actual), labels)
    return _finish(axes)


@matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
def hourly_chart(outlook: Outlook, node: int, hours: int = 48) -> str:
    forecast = outlook.forecast
    ranges = outlook.ranges.hourly[node, :hours]
    steps = np.arange(len(ranges))
    axes = _axes()
    _forecast(axes, steps, forecast.hierarchy.sum_up(forecast.hourly[:, steps])[node], ranges)
    ticks = steps[forecast.hours.clock[steps] % 6 == 0]
    times = forecast.hours.times.gather(ticks)
    axes.set_xticks(ticks, [f"{t:%H:%M}" + ("" if t.hour else f"\n{t:%a} {t.day}") for t in times])
    axes.set_ylim(bottom=0)
    return _finish(axes)


def _axes() -> Axes:
    return Figure(figsize=(7.2, 2.5)).add_axes((0.095, 0.18, 0.885, 0.69))


def _forecast(axes: Axes, steps: np.ndarray, means: Floats, ranges: Floats) -> None:
    axes.plot(steps, means, color=BLUE, lw=2, label="Expected")
    axes.fill_between(
        steps, ranges[:, P10], ranges[:, P90], color=BAND, lw=0, label="Likely (8 times in 10)"
    )


def _finish(axes: Axes) -> str:
    """The chart as an SVG data URI."""
    axes.margins(x=0.01, y=0.12)
    axes.set_ylim(bottom=max(0, axes.get_ylim()[0]))
    axes.grid(axis="y", color=GREY)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.02, 0.98), ncols=4, frameon=False, columnspacing=1.2
    )
    drawing = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
