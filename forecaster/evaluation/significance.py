"""Whether a difference between models is more than luck.

Each function takes one loss per issue time, in order. `overlap` is how many forecasts are made of
each time; that many losses in a row share outcomes, and are far from independent.
"""

import math

import numpy as np
from scipy import fft, stats

from forecaster.core.arrays import Floats

MIN_BLOCKS = 5
RESAMPLES = 2000


def diebold_mariano(first: Floats, second: Floats, overlap: float) -> tuple[float, float] | None:
    """The statistic, negative if `first` is better, and its two-sided p. None if losses are few.

    The variance is the equal-weighted cosine estimate (Lazarus, Lewis, Stock and Watson, 2018),
    from waves too slow for the overlap to flatten. The usual estimate rejects far too often.
    """
    gaps = first - second
    waves = int(min(len(gaps) / (2 * overlap), len(gaps) ** (2 / 3)))
    if waves < 2:
        return None
    if np.allclose(gaps, 0):
        return 0.0, 1.0
    variance = (fft.dct(gaps, norm="ortho")[1 : waves + 1] ** 2).mean()
    statistic = float(gaps.mean() / np.sqrt(variance / len(gaps) + 1e-300))
    return statistic, float(2 * stats.t.sf(abs(statistic), waves))


def interval(losses: Floats, overlap: float) -> tuple[float, float] | None:
    """A 95% interval for the mean loss, from resampling whole blocks. None if they are few."""
    if (means := blocks(losses, overlap)) is None:
        return None
    resampled = stats.bootstrap(
        (means,), np.mean, n_resamples=RESAMPLES, method="percentile", rng=0
    )
    # With few blocks a bootstrap's spread is too small, and is itself uncertain.
    count = len(means)
    reach = stats.t.ppf(0.975, count - 1) * resampled.standard_error * np.sqrt(count / (count - 1))
    return float(losses.mean() - reach), float(losses.mean() + reach)


def wilcoxon(first: Floats, second: Floats, overlap: float) -> float | None:
    if (gaps := blocks(first - second, overlap)) is None:
        return None
    return 1.0 if np.allclose(gaps, 0) else float(stats.wilcoxon(gaps).pvalue)


def friedman(losses: list[Floats], overlap: float) -> float | None:
    """The p of all of three or more models being equal."""
    means = [blocks(own, overlap) for own in losses]
    if len(means) < 3 or means[0] is None:
        return None
    return 1.0 if np.allclose(losses, losses[0]) else float(stats.friedmanchisquare(*means).pvalue)


def blocks(losses: Floats, overlap: float) -> Floats | None:
    """Means of runs of issue times that are long enough to be nearly independent."""
    length = max(math.ceil(2 * overlap - 1), round(len(losses) ** (1 / 3)) - 1)
    if (count := len(losses) // length) < MIN_BLOCKS:
        return None
    return np.array([block.mean() for block in np.array_split(losses, count)])
