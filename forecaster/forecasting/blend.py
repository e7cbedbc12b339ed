"""Weigh models by their past errors."""

import numpy as np
from scipy.optimize import nnls

from forecaster.core.arrays import Floats, ratio
from forecaster.forecasting.archive import Archive

# How many archived issue times it takes for the errors to count as much as the prior.
PRIOR_ISSUES = 40


def learn_weights(archive: Archive, prior: dict[str, float]) -> dict[str, float]:
    """Non-negative weights that sum to one: least squares, shrunk toward `prior`.

    Every level counts the same, however many nodes it has.
    """
    start = np.array(list(prior.values())) / sum(prior.values())
    misses = np.stack([archive.errors(archive.means[name]) for name in prior], axis=-1)
    known = np.asarray(np.isfinite(misses).all(axis=-1))
    issues = len(np.unique(archive.issue[known.any(axis=0)]))
    if len(prior) == 1 or not issues:
        return dict(zip(prior, start.tolist(), strict=True))

    hierarchy, by_node = archive.hierarchy, np.where(known[..., None], misses, 0)
    gram = 1e-9 * np.eye(len(prior))
    for depth in range(hierarchy.depths):
        level = by_node[hierarchy.at(depth)].reshape(-1, len(prior))
        # Reweighting by the size of the miss makes this nearer to least absolute error.
        size = np.abs(level @ start)
        weighted = level.T / (size + size.mean() + 1e-9)
        gram = gram + weighted @ level / (size.sum() + 1e-9)
    # Minimising w'Gw with the weights summing to one is this non-negative problem, rescaled.
    root = np.linalg.cholesky(gram)
    best, _ = nnls(root.T, np.linalg.solve(root, np.ones(len(prior))))
    trust = issues / (issues + PRIOR_ISSUES)
    weights = trust * best / best.sum() + (1 - trust) * start
    return dict(zip(prior, weights.tolist(), strict=True))


def blend(means: dict[str, Floats], weights: dict[str, float]) -> Floats:
    """The weighted mean of the models that have a value; NaN where none has."""
    stacked = np.stack([means[name] for name in weights], axis=-1)
    shares = np.array(list(weights.values()))
    return ratio(np.nan_to_num(stacked) @ shares, np.isfinite(stacked) @ shares, np.nan)
