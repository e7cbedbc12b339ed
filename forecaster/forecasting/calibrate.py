"""Set the spread of the sample paths from out-of-sample errors.

A node's variance is its count noise, plus its own and its ancestors' shocks, plus what is left of
its descendants' shocks once they are summed. There is one shock variance per depth and band of
leads, chosen so that each depth's ranges are as wide as its conformal intervals.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.forecast import Spread
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.history import History
from forecaster.forecasting import conformal
from forecaster.forecasting.archive import Archive

LEAD_BANDS_DAYS = ((0, 3), (3, 10), (10, 29), (29, 56), (56, 1000))
BAND_MIDDLES_DAYS = np.array([1, 6, 19, 42, 70])
MIN_ISSUES = 3
# Standard deviation of the shocks, over all depths together, where errors are too few to tell.
PRIOR_DAILY_SD = (0.07, 0.08, 0.1, 0.12, 0.14)
PRIOR_PERSISTENCE = 0.8
PRIOR_HOURLY_SD = 0.15
# Whole-number errors around smaller means are too coarse to measure a width. The second
# serves where most means are under the first.
MIN_MEANS = (5, 2)
# A site with fewer observed days than this has its level's uncertainty added.
NEW_SITE_DAYS = 56
NEW_SITE_SD = 0.3


@dataclass(frozen=True)
class Errors:
    """Past forecasts beside outcomes, summed over the series for which both are known.

    `actual` and `mean` are (nodes, columns). `loading` adds an axis: the variance that a unit
    shock variance at each depth gives the node.
    """

    actual: Floats
    mean: Floats
    loading: Floats
    lead_days: Ints
    issue: Ints

    @classmethod
    def of(cls, archive: Archive, blended: Floats, hourly: bool = False) -> "Errors":
        tree, known = archive.hierarchy, np.isfinite(archive.actual + blended)
        actual, mean = (tree.sum_up(np.where(known, v, 0)) for v in (archive.actual, blended))
        loading = np.repeat(mean[..., None] ** 2, tree.depths, axis=-1)
        for depth in range(tree.depths - 1, 0, -1):
            rows = tree.at(depth)
            loading[tree.at(depth - 1), :, depth:] = 0
            np.add.at(loading[..., depth:], tree.parent[rows], loading[rows, :, depth:])
        if tree.category and not hourly:
            # Its daily shocks move patients between categories, and add none to the site.
            rows, sites = tree.series_rows, tree.parent[tree.series_rows]
            share, crowding = (
                ratio(mean[rows], mean[sites]),
                ratio(loading[sites, :, -1], mean[sites] ** 2),
            )
            loading[rows, :, -1] *= (1 - 2 * share + crowding).clip(0)
            loading[: rows.start, :, -1] = 0
        return cls(actual, mean, loading, archive.lead_days, archive.issue)


def calibrate(
    history: History, archive: Archive, past: Floats, hourly: Errors | None, days: int
) -> Spread:
    """`past` is the daily forecast (series, columns) over the `archive`."""
    daily = Errors.of(archive, past)
    tree = history.hierarchy
    prior = np.square(PRIOR_DAILY_SD)[:, None] * np.full(tree.depths, 1 / tree.depths)
    bands = prior.copy()
    calibrated = False
    for band, (first, end) in enumerate(LEAD_BANDS_DAYS):
        found = _fit(tree, daily, (daily.lead_days >= first) & (daily.lead_days < end), prior[band])
        if found is None and band == 0:  # Too few errors at the shortest leads: pool them all.
            found = _fit(tree, daily, daily.lead_days >= 0, prior[band])
        if found is not None:
            bands[band], calibrated = found, True
        elif calibrated:
            bands[band] = bands[band - 1] * prior[band] / prior[band - 1]

    by_hour = None
    hour_prior = np.full(tree.depths, PRIOR_HOURLY_SD**2 / tree.depths)
    if hourly is not None:
        from_days = hourly.loading * _at_leads(bands, hourly.lead_days)
        if tree.category:
            from_days[: tree.series_rows.start, :, -1] = 0
        by_hour = _fit(tree, hourly, hourly.lead_days >= 0, hour_prior, from_days.sum(axis=-1))

    variance = _at_leads(bands, np.arange(days)).T[tree.depth]
    variance[tree.site_rows] += _site_doubt(history, bands, days)
    hour_variance = (hour_prior if by_hour is None else by_hour)[tree.depth]
    persistence = _persistence(archive, past, bands)[tree.depth]
    return Spread(variance, persistence, hour_variance, calibrated, by_hour is not None)


def _persistence(archive: Archive, past: Floats, bands: Floats) -> Floats:
    """Per depth, how much of a day's shock lasts to the next, so that week totals are covered."""
    tree = archive.hierarchy
    starts = np.flatnonzero(
        (archive.lead_days[:-6] % 7 == 0) & (archive.issue[:-6] == archive.issue[6:])
    )
    week = starts[:, None] + np.arange(7)
    weeks = replace(
        archive,
        actual=archive.actual[:, week].sum(axis=-1),
        lead_days=archive.lead_days[starts],
        issue=archive.issue[starts],
    )
    choices = np.linspace(0, 0.99, 100)
    # The variance of a week's mean shock, as a share of a day's.
    kept = (choices[:, None, None] ** np.abs(np.arange(7) - np.arange(7)[:, None])).mean(
        axis=(1, 2)
    )
    by_day = _at_leads(bands, np.append(archive.lead_days[week], 0)).mean(axis=0)
    start = by_day * np.interp(PRIOR_PERSISTENCE, choices, kept)
    by_week = _fit(tree, Errors.of(weeks, past[:, week].sum(axis=-1)), weeks.lead_days >= 0, start)
    return np.asarray(
        np.interp(ratio(start if by_week is None else by_week, by_day, 1.0), kept, choices)
    )


def _fit(
    tree: Hierarchy, errors: Errors, columns: np.ndarray, start: Floats, given: Floats | float = 0.0
) -> Floats | None:
    """Shock variances by depth, beyond the variance `given`; None if errors are too few.

    A depth with too few errors of its own keeps its starting value.
    """
    least = MIN_MEANS[int((errors.mean[0] < MIN_MEANS[0]).sum() > len(columns) / 2)]
    usable = (errors.mean >= least) & columns
    groups = {
        depth: usable & (tree.depth == depth)[:, None]
        for depth in range(tree.depths)
        if usable[tree.at(depth)].sum() >= conformal.MIN_SCORES
    }
    if not groups or len(np.unique(errors.issue[usable.any(axis=0)])) < MIN_ISSUES:
        return None
    noise = errors.mean + given
    free, variances = list(groups), start.copy()
    for _ in range(3):  # The scale of the scores depends on the answer, so go round again.
        slopes, gaps = [], []
        for rows in groups.values():
            loading = errors.loading[rows]
            variance = noise[rows] + loading @ variances
            factor = conformal.stretch(errors.actual[rows], errors.mean[rows], np.sqrt(variance))
            slopes.append((loading / variance[:, None]).mean(axis=0)[free])
            gaps.append(factor**2 - 1 + slopes[-1] @ variances[free])
        # The faint pull to zero shares a shock evenly between depths that are the same series.
        slope = np.array(slopes)
        pull = 0.01 * np.diag(slope.diagonal() + 1)
        variances[free], _ = nnls(np.vstack([slope, pull]), np.append(gaps, np.zeros(len(free))))
    return variances


def _at_leads(bands: Floats, lead_days: Ints) -> Floats:
    """(leads, depths), between the bands' middles."""
    return np.stack([np.interp(lead_days, BAND_MIDDLES_DAYS, depth) for depth in bands.T], axis=-1)


def _site_doubt(history: History, bands: Floats, days: int) -> Floats:
    """(sites, days) of added variance: a stale site is at longer leads, a new one little known."""
    total = np.maximum.accumulate(bands[:, : len(history.hierarchy.levels) + 1].sum(axis=1))
    leads = np.arange(days)
    later = np.interp(leads + history.stale_days[:, None], BAND_MIDDLES_DAYS, total)
    seen = history.days_observed[:, None]
    newness = NEW_SITE_SD**2 * (1 / seen - 1 / NEW_SITE_DAYS).clip(0)
    return np.asarray(later - np.interp(leads, BAND_MIDDLES_DAYS, total) + newness)
