"""Estimate the daily counts that were not observed, so that sums compare like with like."""

import numpy as np

from forecaster.core.arrays import Bools, Floats, Ints, one_hot, ratio, sum_around

HALF_LIFE_DAYS = 7
# Patients' worth of belief that a series has the network's weekdays, and that a day is ordinary.
PRIOR_ARRIVALS = 200


def fill(reported: Floats, observed: Bools, weekday: Ints) -> Floats:
    """(series, days): the counts where observed, and elsewhere an estimate.

    The estimate is the series' nearby share of the network, times its weekday's factor, times how
    busy the series that did report were on that day.
    """
    counts = np.where(observed, reported, 0).astype(float)
    if observed.all():
        return counts
    size = ratio(counts.sum(axis=1), observed.sum(axis=1).astype(float))[:, None]
    weekdays = one_hot(weekday, 7)
    actual, even = counts @ weekdays, (size * observed) @ weekdays
    shared = (actual.sum(axis=0) + PRIOR_ARRIVALS) / (even.sum(axis=0) + PRIOR_ARRIVALS)
    ordinary = size * ((actual + PRIOR_ARRIVALS * shared) / (even + PRIOR_ARRIVALS))[:, weekday]

    total, usual_total = counts.sum(axis=0), (ordinary * observed).sum(axis=0)
    busyness = (total + PRIOR_ARRIVALS * _nearby_ratio(total, usual_total)) / (
        usual_total + PRIOR_ARRIVALS
    )
    expected = ordinary * busyness
    return np.where(observed, counts, expected * _nearby_ratio(counts, expected * observed))


def _nearby_ratio(counts: Floats, expected: Floats) -> Floats:
    return ratio(sum_around(counts, HALF_LIFE_DAYS), sum_around(expected, HALF_LIFE_DAYS), 1.0)
