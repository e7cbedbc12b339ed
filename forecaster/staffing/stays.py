"""How long patients stay, as the chance of being present at half past each hour after arrival."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
from scipy.stats import gamma

from forecaster.core.arrays import Bools, Floats, Ints
from forecaster.core.history import History

# Longer stays are taken for departures that were never recorded.
MAX_STAY_HOURS = 96
LEARN_FROM_DAYS = 120
MIN_STAYS = 100
# Patients' worth of belief that a curve is like the broader one.
PRIOR_STAYS = 20
ASSUMED_SHAPE = 2


@dataclass(frozen=True)
class StayCurves:
    """`present` is (series, hour of arrival, hours later). The others are per site."""

    present: Floats
    learned: Bools
    set_aside: np.ndarray


def stay_curves(history: History, assumed_hours: float) -> StayCurves:
    """Kaplan-Meier curves by series and hour of arrival, shrunk to the series and the site.

    A patient still present at the issue time counts for as long as they have stayed so far.
    """
    tree = history.hierarchy
    stays = _stays(history)
    usable = stays.filter("usable")
    belief = _belief(stays, tree.site_of)[stays["usable"].to_numpy()]
    shape = (len(tree.series), 24, MAX_STAY_HOURS + 1)
    cell = np.ravel_multi_index(usable.select("series", "clock", "checks").to_numpy().T, shape)

    def tally(marked: pl.Series | bool) -> Floats:
        return (
            np.bincount(cell, belief * np.asarray(marked), np.prod(shape))
            .reshape(shape)
            .astype(float)
        )

    left, ended = tally(usable["left"]), tally(True)
    # Someone last seen present at check k-1 tells nothing of check k.
    at_risk = np.cumsum(ended[..., ::-1], axis=-1)[..., ::-1] - (ended - left)
    site_left, site_at_risk = (tree.by_site(v.sum(axis=1)) for v in (left, at_risk))
    hazard = ((site_left + 1e-9) / (site_at_risk + 1e-9))[tree.site_of]
    hazard = (left.sum(axis=1) + PRIOR_STAYS * hazard) / (at_risk.sum(axis=1) + PRIOR_STAYS)
    hazard = (left + PRIOR_STAYS * hazard[:, None]) / (at_risk + PRIOR_STAYS)
    present = np.cumprod(1 - hazard, axis=-1)[..., :MAX_STAY_HOURS]
    late = tally(usable["late"]).sum(axis=-1)
    present[..., 0] -= (late + PRIOR_STAYS / 2) / (ended.sum(axis=-1) + PRIOR_STAYS)

    site = tree.site_of[stays["series"].to_numpy()]
    set_aside = np.bincount(site, ~stays["usable"].to_numpy(), len(tree.sites)).astype(int)
    learned = site_left.sum(axis=1) >= np.maximum(MIN_STAYS, set_aside)
    present[~learned[tree.site_of]] = assumed_curve(assumed_hours)
    return StayCurves(present.clip(0, 1), learned, set_aside)


def assumed_curve(mean_hours: float) -> Floats:
    """The curve of gamma-distributed stays, for arrivals spread evenly over their hour."""
    waited = np.arange(MAX_STAY_HOURS)[:, None] + 0.5 - (np.arange(60) + 0.5) / 60
    staying = gamma.sf(waited, ASSUMED_SHAPE, scale=mean_hours / ASSUMED_SHAPE)
    return np.asarray((staying * (waited >= 0)).mean(axis=1))


def _belief(stays: pl.DataFrame, site_of: Ints) -> Floats:
    """The chance that each open stay is a patient still there, and not a departure never recorded.

    Visits too old to be open show how often that happens. A finished stay has a chance of one.
    """
    site = site_of[stays["series"].to_numpy()]
    minutes, settled, left = (stays[name].to_numpy() for name in ("minutes", "settled", "left"))
    belief = np.ones(len(stays))
    for one in np.unique(site[settled & ~left]):
        here = site == one
        finished, unrecorded = (
            np.sort(minutes[here & settled & left]),
            (here & settled & ~left).sum(),
        )
        longer = len(finished) - np.searchsorted(finished, minutes[here & ~left])
        belief[here & ~left] = longer / (longer + unrecorded)
    return belief


def _stays(history: History) -> pl.DataFrame:
    """`checks` counts the half-past marks from the hour of arrival to the end of the stay."""
    now = history.calendar.midnight(history.issue)
    arrival, departure = pl.col("arrival"), pl.col("departure")
    minute = arrival.dt.minute().cast(pl.Float64) + arrival.dt.second() / 60
    minutes = (departure.fill_null(now) - arrival).dt.total_seconds() / 60
    return history.visits.filter(arrival >= now - timedelta(LEARN_FROM_DAYS)).select(
        "series",
        clock=arrival.dt.hour().cast(pl.Int64),
        checks=((minute + minutes + 30) // 60).clip(0, MAX_STAY_HOURS).cast(pl.Int64),
        late=minute >= 30,
        minutes=minutes,
        settled=arrival < now - timedelta(hours=MAX_STAY_HOURS),
        left=departure.is_not_null(),
        usable=minutes.is_between(0, 60 * MAX_STAY_HOURS),
    )
