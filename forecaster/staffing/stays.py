"""How long patients stay, as the chance of being present at half past each hour after arrival."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
from scipy.stats import gamma

from forecaster.core.arrays import Bools, Floats, Ints
from forecaster.core.history import History

# Longer stays are taken for departures that were never recorded.
MAX_STAY_HOURS = 96
LEARN_FROM_DAYS = 120
HALF_LIFE_DAYS = 42
MIN_STAYS = 100
# Patients' worth of belief that a curve is like the broader one.
PRIOR_STAYS = 20
ASSUMED_SHAPE = 2


@dataclass(frozen=True)
class StayCurves:
    """`present` is (series, hour of arrival, hours later). `learned` and `set_aside` are per site.

    `remaining` is (series, the last hours before the issue time): of those who came in each, how
    many are still there. It is NaN where the visit log cannot say.
    """

    present: Floats
    learned: Bools
    set_aside: np.ndarray
    remaining: Floats


def stay_curves(history: History, assumed_hours: Floats) -> StayCurves:
    """Kaplan-Meier curves by series and hour of arrival, shrunk to the series and the site.

    A patient still present counts for as long as they have stayed so far, and recent visits count
    most. `assumed_hours` is each site's mean stay, for where too few are known.
    """
    tree = history.hierarchy
    stays = _stays(history)
    usable = stays.filter("usable")
    belief = _belief(stays, tree.site_of)[stays["usable"].to_numpy()]
    weight = belief * 0.5 ** (usable["hours_ago"].to_numpy() / 24 / HALF_LIFE_DAYS)
    shape = (len(tree.series), 24, MAX_STAY_HOURS + 1)
    cell = np.ravel_multi_index(usable.select("series", "clock", "checks").to_numpy().T, shape)

    def tally(marked: pl.Series | bool) -> Floats:
        return (
            np.bincount(cell, weight * np.asarray(marked), np.prod(shape))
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
    finished = np.bincount(site, (stays["usable"] & stays["left"]).to_numpy(), len(tree.sites))
    learned = finished >= np.maximum(MIN_STAYS, set_aside)
    for one in np.flatnonzero(~learned).tolist():
        present[tree.series_of(one)] = assumed_curve(float(assumed_hours[one]))

    still_here = usable.with_columns(belief=belief).filter(~pl.col("left"), ~pl.col("settled"))
    remaining = np.zeros((len(tree.series), MAX_STAY_HOURS))
    came = -np.ceil(still_here["hours_ago"].to_numpy()).astype(int)
    np.add.at(remaining, (still_here["series"].to_numpy(), came), still_here["belief"].to_numpy())
    # An extract of finished visits alone has nobody still there, and that says nothing.
    knows = learned & (tree.by_site(remaining).sum(axis=1) > 0)
    remaining[~knows[tree.site_of]] = np.nan
    return StayCurves(present.clip(0, 1), learned, set_aside, remaining)


@cache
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
    order = np.argsort(site, kind="stable")
    for here in np.split(order, np.flatnonzero(np.diff(site[order])) + 1):
        still_open = here[~left[here]]
        if unrecorded := settled[still_open].sum():
            finished = np.sort(minutes[here[settled[here] & left[here]]])
            longer = len(finished) - np.searchsorted(finished, minutes[still_open])
            belief[still_open] = longer / (longer + unrecorded)
    return belief


def _stays(history: History) -> pl.DataFrame:
    """`checks` counts the half-past marks from the hour of arrival to the end of the stay."""
    now = history.now
    arrival, departure = pl.col("arrival"), pl.col("departure")
    minute = arrival.dt.minute().cast(pl.Float64) + arrival.dt.second() / 60
    # An open stay is known to have lasted until its site's log ends, which may be before now.
    site = pl.lit(pl.Series(history.hierarchy.site_of)).gather(pl.col("series"))
    log_end = pl.max_horizontal(arrival, departure).max().over("site")
    minutes = (departure.fill_null(log_end) - arrival).dt.total_seconds() / 60
    hours_ago = (now - arrival).dt.total_microseconds() / 3.6e9
    recent = history.visits.filter(arrival >= now - timedelta(LEARN_FROM_DAYS))
    # Sorted, so that sums do not depend on the order of a file's rows.
    recent = recent.sort("arrival", "departure")
    return recent.with_columns(site=site).select(
        "series",
        hours_ago=hours_ago,
        clock=arrival.dt.hour().cast(pl.Int64),
        checks=((minute + minutes + 30) // 60).clip(0, MAX_STAY_HOURS).cast(pl.Int64),
        late=minute >= 30,
        minutes=minutes,
        settled=hours_ago > MAX_STAY_HOURS,
        left=departure.is_not_null(),
        usable=minutes.is_between(0, 60 * MAX_STAY_HOURS),
    )


def survivors(arrivals: Floats, clock: Ints, present: Floats) -> Floats:
    """(series, hours): the mean number of these `arrivals` present at half past each hour."""
    found = np.zeros(arrivals.shape)
    for later in range(min(MAX_STAY_HOURS, len(clock))):
        came = slice(0, len(clock) - later)
        found[:, later:] += arrivals[:, came] * present[:, :, later][:, clock[came]]
    return found
