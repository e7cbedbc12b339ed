"""Make forecasts of different levels agree."""

import numpy as np

from forecaster.core.arrays import Floats, ratio
from forecaster.core.hierarchy import Hierarchy


def reconcile(hierarchy: Hierarchy, base: Floats) -> Floats:
    """(nodes, times) of base means to (series, times), by weighted least squares.

    Each base forecast's error variance is taken as proportional to its size. On a tree the
    solution is one pass up and one down. No series goes negative, and one at zero stays there.
    """
    estimate, variance = base.astype(float), base.astype(float)
    sums, sum_variances = np.zeros_like(estimate), np.zeros_like(estimate)
    for depth in range(hierarchy.depths - 1, 0, -1):
        rows, above = hierarchy.at(depth), hierarchy.at(depth - 1)
        np.add.at(sums, hierarchy.parent[rows], estimate[rows])
        np.add.at(sum_variances, hierarchy.parent[rows], variance[rows])
        trust = ratio(variance[above], variance[above] + sum_variances[above], 1.0)
        estimate[above] += trust * (sums[above] - estimate[above])
        variance[above] = trust * sum_variances[above]
    for depth in range(1, hierarchy.depths):
        rows = hierarchy.at(depth)
        parents = hierarchy.parent[rows]
        share = ratio(variance[rows], sum_variances[parents])
        estimate[rows] += share * (estimate[parents] - sums[parents])
    return estimate[hierarchy.series_rows].clip(0)
