"""Widen a place's ranges after a run of misses, such as a surge brings."""

import statistics

import numpy as np

from forecaster.core.arrays import Floats, Ints, last_of_each, ratio
from forecaster.forecasting import conformal
from forecaster.forecasting.errors import Errors

RECENT_DAYS = 7
# The level that stands in for 80% rises by this much of the share of misses beyond chance.
GAIN = 0.35
MAX_CONFIDENCE = 0.95
MIN_MEAN = 2


def widening(errors: Errors, variance: Floats, since: int) -> Floats:
    """Per node, the relative variance to add to its own shock.

    `variance` (nodes, columns) is what the ranges had. Each time from `since` on is judged by its
    latest forecast. A parent's shock widens all its children, so it is no more than they share,
    and they do not add it again.
    """
    tree, time = errors.archive.hierarchy, errors.archive.time
    latest = last_of_each(time)
    recent = latest[time[latest] >= since]
    misses = ratio(errors.actual[:, recent], errors.mean[:, recent], 1.0) - 1
    shared = (misses * misses[tree.parent]).sum(axis=1) / max(len(recent), 1)
    total, own = np.zeros(len(tree.nodes)), np.zeros(len(tree.nodes))
    for depth in range(len(tree.levels) + 1):
        rows = tree.at(depth)
        needed = _needed(errors.actual[rows], errors.mean[rows], variance[rows], recent)
        if depth < len(tree.levels):
            below = tree.at(depth + 1)
            children = [
                shared[below][tree.parent[below] == p] for p in range(rows.start, rows.stop)
            ]
            needed = needed.clip(max=[statistics.median_low(group) for group in children])
        inherited = total[tree.parent[rows]]
        own[rows] = (needed - inherited).clip(0)
        total[rows] = inherited + own[rows]
    return own


def _needed(actual: Floats, mean: Floats, variance: Floats, recent: Ints) -> Floats:
    """Per node of one depth, the relative variance that takes its 80% range to a higher level."""
    usable, scale = mean >= MIN_MEAN, np.sqrt(variance)
    if usable.sum() < conformal.MIN_SCORES:
        return np.zeros(len(mean))
    levels = np.linspace(0.8, MAX_CONFIDENCE, 6)
    reaches = conformal.reaches(actual[usable], mean[usable], scale[usable], levels.tolist())
    actual, mean, scale = (v[:, recent] * usable[:, recent] for v in (actual, mean, scale))
    count = usable[:, recent].sum(axis=1).clip(1)
    missed = (np.abs(actual - mean) > reaches[0] * scale).sum(axis=1) / count
    by_chance = 0.2 + 2 * np.sqrt(0.2 * 0.8 / count)
    reach = np.interp(0.8 + GAIN * (missed - by_chance), levels, reaches)
    relative = ratio((scale**2).sum(axis=1), (mean**2).sum(axis=1))
    return (ratio(reach, reaches[:1], 1.0) ** 2 - 1) * relative
