"""Why each day's forecast is what it is."""

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.core.forecast import Forecast
from forecaster.core.history import History
from forecaster.models import level
from forecaster.models.structural import fit_days


def explain(history: History, forecast: Forecast) -> dict[str, Floats]:
    """Parts (series, days), in arrivals, that add up to the daily means.

    The structural model's factors are applied in turn, and each part is the change that one makes.
    `blending` is what the published blend has beyond them.
    """
    tree, days = history.hierarchy, len(forecast.days)
    calendar, coefficients = history.once(fit_days)
    signals = history.once(level.signals, calendar)
    eves, leads = np.full(days, len(history.days) - 1), np.arange(1, days + 1)
    moves = level.parts(history, signals, coefficients, eves, leads)
    # A series' level is its share of its parent's, and so on up to the total's.
    logs = {name: part[tree.ancestors].sum(axis=0) for name, part in moves.items()}
    logs |= {
        name: part[tree.series_rows, -days:] for name, part in calendar.parts(history, days).items()
    }
    ordinary = np.log(np.exp(logs["weekday"][:, :7]).mean(axis=1, keepdims=True))
    logs["normal"], logs["weekday"] = logs["normal"] + ordinary, logs["weekday"] - ordinary

    order = ("normal", "weekday", "holiday", "events", "season", "recent_trend")
    steps = [
        *np.exp(np.cumsum([logs[name] for name in order], axis=0)),
        forecast.unadjusted,
        forecast.rates,
        forecast.daily,
    ]
    changes = np.diff(steps, axis=0, prepend=0)
    parts = dict(zip((*order, "blending", "adjustment", "arrived"), changes, strict=True))
    return {name: part for name, part in parts.items() if name != "arrived" or forecast.start}
