"""Make forecasts of different levels agree."""

import numpy as np
from scipy import sparse

from forecaster.core.arrays import Floats, ratio
from forecaster.core.hierarchy import Hierarchy
from forecaster.settings.models import Forecasting

# Forecasts from one issue time err together, so this many columns count as one observation.
OVERLAP_COLUMNS = 7
# Observations' worth of belief that a node's error variance is its count noise.
PRIOR_OBSERVATIONS = 5


def reconcile(tree: Hierarchy, base: Floats, errors: Floats, options: Forecasting) -> Floats:
    """(nodes, times) of base means to (series, times), none of them negative.

    `errors` (nodes, columns) are past base forecasts less their outcomes, NaN where unknown.
    """
    if options.reconcile == "mint":
        return _min_trace(tree, base, errors)
    middle = tree.keys.index(options.middle_level) + 1 if options.middle_level else 1
    depth = {"top-down": 0, "middle-out": middle, "bottom-up": tree.depths - 1}[options.reconcile]
    return _down_from(tree, base, depth)


def _down_from(tree: Hierarchy, base: Floats, start: int) -> Floats:
    """Keep one depth's forecasts, and share them downward in the proportions of those below."""
    found = base.astype(float)
    for depth in range(start + 1, tree.depths):
        rows = tree.at(depth)
        sums = np.zeros_like(found)
        np.add.at(sums, tree.parent[rows], base[rows])
        found[rows] = found[tree.parent[rows]] * ratio(base[rows], sums[tree.parent[rows]])
    return found[tree.series_rows]


def _min_trace(tree: Hierarchy, base: Floats, errors: Floats) -> Floats:
    """MinT (Wickramasuriya, Athanasopoulos and Hyndman, 2019), with negatives set to zero.

    The covariance is a diagonal plus a low-rank part, and is never formed: the only system solved
    has a row for each parent.
    """
    known = np.isfinite(errors)
    misses, seen = np.where(known, errors, 0), known.sum(axis=1)
    prior = PRIOR_OBSERVATIONS * OVERLAP_COLUMNS
    size = ratio(base.sum(axis=1), (base > 0).sum(axis=1) * 1.0)
    variance = ((misses**2).sum(axis=1) + prior * size) / (seen + prior)
    variance = np.where(size > 0, variance, 0) + 1e-9
    unit = ratio(misses, np.sqrt((misses**2).sum(axis=1, keepdims=True)))
    shrinkage = _shrinkage(unit)
    spread = np.sqrt((1 - shrinkage) * variance)[:, None] * unit
    diagonal = variance - (spread**2).sum(axis=1)

    parents = tree.series_rows.start
    gaps = sparse.hstack([sparse.eye_array(parents), -tree.summing[:parents]], "csr")
    pull = (gaps * diagonal).T.toarray() + spread @ (gaps @ spread).T
    adjusted = base - pull @ np.linalg.solve(gaps @ pull, gaps @ base)
    return np.asarray(adjusted[tree.series_rows].clip(0) * (base[tree.series_rows] > 0))


def _shrinkage(unit: Floats) -> float:
    """How far to shrink correlations to zero (Schäfer and Strimmer, 2005). Rows have length one."""
    nodes, columns = unit.shape
    gram = unit @ unit.T if nodes < columns else unit.T @ unit
    squares = unit**2
    correlation = (gram**2).sum() - (squares.sum(axis=1) ** 2).sum()
    fourth = (squares.sum(axis=0) ** 2).sum() - (squares**2).sum()
    if correlation < 1e-9:
        return 1.0
    noise = (fourth - correlation / columns) * OVERLAP_COLUMNS
    return float(np.clip(noise / correlation, 0.01, 1))
