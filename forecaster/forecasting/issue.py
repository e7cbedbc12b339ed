"""Issue one morning's forecast. The nightly run and the backtest both come through here."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from forecaster.core.arrays import Floats, ratio
from forecaster.core.forecast import Forecast, Past
from forecaster.core.history import History
from forecaster.core.tables import Unit
from forecaster.errors import RunError
from forecaster.forecasting import archive
from forecaster.forecasting.blend import blend, learn_weights
from forecaster.forecasting.calibrate import calibrate
from forecaster.forecasting.errors import Errors
from forecaster.forecasting.members import Members, Unavailable
from forecaster.forecasting.reconcile import reconcile
from forecaster.models.hour_profile import DEFAULT_PROFILE
from forecaster.models.registry import MODELS
from forecaster.settings import Settings

LAST_RESORTS = ("structural", "weekday-mean")


@dataclass(frozen=True)
class _Blended:
    """One unit's means (series, times), with the same blend's forecasts over its archive."""

    means: Floats
    past: Floats
    archive: archive.Archive
    weights: dict[str, float]
    fallbacks: dict[str, str]


def forecast_days(settings: Settings, at_least: int = 0) -> int:
    """The days to forecast: those published, and one more for the last night shift."""
    return max(settings.forecast.days, -(-settings.forecast.hours // 24), at_least) + 1


def issue_forecast(
    members: Members, issue: date, models: tuple[str, ...] = (), hours: bool = True
) -> Forecast:
    """Blend `models`, or the product's own blend when none is named.

    Without `hours` the days are not shared among their hours, and are the same.
    """
    history = members.history(issue)
    tree, days = history.hierarchy, members.days
    has_hours = history.has_hours & hours
    grid = history.hours_ahead(days)
    daily = _blend(members, history, "day", prior_weights(members, models, "day"))
    shape, hour_errors, fallbacks = DEFAULT_PROFILE[None, grid.clock], None, daily.fallbacks
    day_errors, hour_weights = Errors.of(daily.archive, daily.past), {}
    if has_hours.any():
        hourly = _blend(members, history, "hour", prior_weights(members, models, "hour"))
        shape, hour_weights = hourly.means, hourly.weights
        hour_errors = Errors.of(hourly.archive, _past_hours(daily, hourly), hourly=True)
        only_hourly = {name: why for name, why in hourly.fallbacks.items() if name not in fallbacks}
        fallbacks = fallbacks | {f"hourly {name}": why for name, why in only_hourly.items()}

    ahead = history.days_ahead(days)
    planned = history.plans.adjustments(tree, ahead) * ~history.closed_ahead(days)
    is_open = ~history.closed_hours_ahead(days)
    forecast = Forecast(
        hierarchy=tree,
        days=ahead,
        hours=grid,
        rates=daily.means * planned[tree.site_of],
        unadjusted=daily.means,
        hour_shares=grid.shares((shape + 1e-9) * is_open[tree.site_of]),
        arrived=np.zeros((len(tree.series), 0)),
        has_hours=has_hours,
        spread=calibrate(history, day_errors, hour_errors, days),
        paths=members.settings.forecast.paths,
        seed=members.settings.forecast.seed,
        model=models[0] if len(models) == 1 else "blend",
        weights=daily.weights,
        hour_weights=hour_weights,
        fallbacks=fallbacks,
        past_days=_past(day_errors),
        past_hours=_past(hour_errors) if hour_errors else None,
    )
    return replace(forecast, model=_label(forecast)) if fallbacks else forecast


def prior_weights(members: Members, models: tuple[str, ...], unit: Unit) -> dict[str, float]:
    """The models to blend, with the weights that they start from."""
    options = members.settings.forecast
    if unit == "day":
        return dict.fromkeys(models, 1.0) or options.blend
    return {name: 1.0 for name in models if unit in MODELS[name].units} or options.hour_blend


def _blend(members: Members, history: History, unit: Unit, prior: dict[str, float]) -> _Blended:
    means: dict[str, Floats] = {}
    fallbacks = {}
    for name in dict.fromkeys([*prior, *LAST_RESORTS]):
        if name in prior or not means:
            try:
                means[name] = members.means(name, unit, history.issue).values.astype(float)
            except Unavailable as reason:
                fallbacks[name] = str(reason)
    if not means:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in fallbacks.items())
        raise RunError(f"No model could forecast from {history.issue}. {reasons}")
    past = archive.gather(members, history, list(means), unit)
    weights = learn_weights(past, {name: prior.get(name, 1) for name in means})
    tree, base, earlier = history.hierarchy, blend(means, weights), blend(past.means, weights)
    # The archive is reconciled as today's forecast is, so that its errors are those to expect.
    both = np.hstack([base, np.nan_to_num(earlier)])
    both = reconcile(tree, both, past.errors(earlier), members.settings.forecast)
    today, then = np.hsplit(both, [base.shape[1]])
    then = np.where(np.isnan(earlier[tree.series_rows]), np.nan, then)
    return _Blended(today, then, past, weights, fallbacks)


def _past(errors: Errors) -> Past:
    return Past(errors.past, errors.archive.time, errors.archive.lead_days)


def _past_hours(daily: _Blended, hourly: _Blended) -> Floats:
    """Over the hourly archive, the daily blend's days shared as the hourly blend shares them."""
    day, hour = (b.archive.issue * 1000 + b.archive.lead_days for b in (daily, hourly))
    _, starts, of_day = np.unique(hour, return_index=True, return_inverse=True)
    if not len(starts):
        return hourly.past
    shares = ratio(hourly.past, np.add.reduceat(hourly.past, starts, axis=1)[:, of_day], np.nan)
    return np.asarray(daily.past[:, np.searchsorted(day, hour)] * shares)


def _label(forecast: Forecast) -> str:
    absent = " and ".join(forecast.fallbacks)
    if forecast.model == "blend" or forecast.model in forecast.weights:
        return f"{forecast.model} without {absent}"
    return f"{' and '.join(forecast.weights)} instead of {absent}"
