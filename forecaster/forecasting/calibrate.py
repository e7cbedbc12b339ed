"""Set the spread of the sample paths from out-of-sample errors.

A node's variance is its count noise, plus its own and its ancestors' shocks, plus what is left of
its descendants' shocks once they are summed. There is one shock variance per depth and band of
leads, chosen so that each depth's ranges are as wide as its conformal intervals.
"""

import numpy as np
from scipy.optimize import nnls

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.forecast import Spread
from forecaster.core.history import History
from forecaster.forecasting import adapt, conformal
from forecaster.forecasting.errors import Errors

LEAD_BANDS_DAYS = ((0, 3), (3, 10), (10, 29), (29, 56), (56, 1000))
BAND_MIDDLES_DAYS = np.array([1, 6, 19, 42, 70])
MIN_ISSUES = 3
# Standard deviation of the shocks, over all depths together, where errors are too few to tell.
PRIOR_DAILY_SD = (0.07, 0.08, 0.1, 0.12, 0.14)
PRIOR_PERSISTENCE = 0.8
PRIOR_HOURLY_SD = 0.15
PRIOR_HOUR_PERSISTENCE = 0.5
# The spans of hours whose totals set how long an hourly shock lasts.
SPAN_STARTS, SPAN_HOURS = (0, 6, 12), 12
WIDENING_HALF_LIFE_DAYS = 10
# Whole-number errors around smaller means are too coarse to measure a width. The second
# serves where most means are under the first.
MIN_MEANS = (5, 2)
# A site with fewer observed days than this has its level's uncertainty added.
NEW_SITE_DAYS = 56
NEW_SITE_SD = 0.3


def calibrate(history: History, daily: Errors, hourly: Errors | None, days: int) -> Spread:
    tree = history.hierarchy
    bands, calibrated = _bands(daily)
    since = len(history.days) - adapt.RECENT_DAYS
    had = daily.mean + _from_days(daily, bands)
    added = adapt.widening(daily, had, since)
    variance = _at_leads(bands, np.arange(days)).T[tree.depth]
    variance += added[:, None] * 0.5 ** (np.arange(days) / WIDENING_HALF_LIFE_DAYS)
    variance[tree.site_rows] += _site_doubt(history, bands, days)

    prior = np.full(tree.depths, PRIOR_HOURLY_SD**2 / tree.depths)
    by_hour, lasting = prior[tree.depth], np.full(len(tree.nodes), PRIOR_HOUR_PERSISTENCE)
    found = None
    if hourly is not None:
        given = _from_days(hourly, bands)
        found = _fit(hourly, hourly.archive.lead_days >= 0, prior, given)
    if hourly is not None and found is not None:
        had = hourly.mean + given + hourly.loading @ found
        bursts = adapt.widening(hourly, had, history.hours.at(24 * since))
        lasting = _hour_persistence(history, hourly, bands, found)[tree.depth]
        by_hour = (found[tree.depth] + (bursts - added).clip(0)) / _within_day(lasting, 1)
    persistence = _persistence(daily, bands)[tree.depth]
    return Spread(variance, persistence, by_hour, lasting, calibrated, found is not None)


def _bands(daily: Errors) -> tuple[Floats, bool]:
    """Daily shock variances (bands, depths), and whether any came from errors."""
    depths, leads = daily.archive.hierarchy.depths, daily.archive.lead_days
    prior = np.square(PRIOR_DAILY_SD)[:, None] * np.full(depths, 1 / depths)
    bands = prior.copy()
    calibrated = False
    for band, (first, end) in enumerate(LEAD_BANDS_DAYS):
        found = _fit(daily, (leads >= first) & (leads < end), prior[band])
        if found is None and band == 0:  # Too few errors at the shortest leads: pool them all.
            found = _fit(daily, leads >= 0, prior[band])
        if found is not None:
            bands[band], calibrated = found, True
        elif calibrated:
            bands[band] = bands[band - 1] * prior[band] / prior[band - 1]
    return bands, calibrated


def _from_days(errors: Errors, bands: Floats) -> Floats:
    """(nodes, columns) of the variance that the daily shocks give."""
    tree = errors.archive.hierarchy
    parts = errors.loading * _at_leads(bands, errors.archive.lead_days)
    if tree.category:
        parts[: tree.series_rows.start, :, -1] = 0
    return np.asarray(parts.sum(axis=-1))


def _persistence(daily: Errors, bands: Floats) -> Floats:
    """Per depth, how much of a day's shock lasts to the next, so that week totals are covered."""
    weeks = daily.of_spans(daily.archive.lead_days % 7 == 0, 7)
    choices = np.linspace(0, 0.99, 100)
    # The variance of a week's mean shock, as a share of a day's.
    kept = _correlations(choices, 7).mean(axis=(1, 2))
    leads = weeks.archive.lead_days[:, None] + np.arange(7)
    by_day = _at_leads(bands, np.append(leads, 0)).mean(axis=0)
    start = by_day * np.interp(PRIOR_PERSISTENCE, choices, kept)
    by_week = _fit(weeks, weeks.archive.lead_days >= 0, start)
    return np.asarray(
        np.interp(ratio(start if by_week is None else by_week, by_day, 1.0), kept, choices)
    )


def _hour_persistence(history: History, hourly: Errors, bands: Floats, by_hour: Floats) -> Floats:
    """Per depth, how much of an hour's shock lasts to the next, so that shifts are covered."""
    starts = np.isin(history.hours.clock[hourly.archive.time], SPAN_STARTS)
    spans = hourly.of_spans(starts, SPAN_HOURS, hourly=True)
    choices = np.linspace(0, 0.9, 46)
    kept = _within_day(choices, SPAN_HOURS) / _within_day(choices, 1)
    start = by_hour * np.interp(PRIOR_HOUR_PERSISTENCE, choices, kept)
    by_span = _fit(spans, spans.archive.lead_days >= 0, start, _from_days(spans, bands))
    return np.asarray(
        np.interp(ratio(start if by_span is None else by_span, by_hour), kept, choices)
    )


def _within_day(persistence: Floats, hours: int) -> Floats:
    """The share of a shock's variance in its mean over `hours`, less its mean over the day."""
    first = np.arange(24 - hours + 1)[:, None]
    contrast = ((np.arange(24) >= first) & (np.arange(24) < first + hours)) / hours - 1 / 24
    weights = contrast.T @ contrast / len(first)
    return np.asarray((_correlations(persistence, 24) * weights).sum(axis=(1, 2)))


def _correlations(persistence: Floats, times: int) -> Floats:
    apart = np.abs(np.arange(times) - np.arange(times)[:, None])
    return np.asarray(persistence[:, None, None] ** apart)


def _fit(
    errors: Errors, columns: np.ndarray, start: Floats, given: Floats | float = 0.0
) -> Floats | None:
    """Shock variances by depth, beyond the variance `given`; None if errors are too few.

    A depth with too few errors of its own keeps its starting value.
    """
    tree = errors.archive.hierarchy
    least = MIN_MEANS[int((errors.mean[0] < MIN_MEANS[0]).sum() > len(columns) / 2)]
    usable = (errors.mean >= least) & columns
    groups = {
        depth: usable & (tree.depth == depth)[:, None]
        for depth in range(tree.depths)
        if usable[tree.at(depth)].sum() >= conformal.MIN_SCORES
    }
    if not groups or len(np.unique(errors.archive.issue[usable.any(axis=0)])) < MIN_ISSUES:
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
