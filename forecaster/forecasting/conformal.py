"""Split conformal intervals around forecasts that were made elsewhere, through MAPIE."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from mapie.conformity_scores import BaseRegressionScore
from mapie.regression import SplitConformalRegressor
from scipy.stats import norm
from sklearn.base import BaseEstimator, RegressorMixin

from forecaster.core.arrays import Floats

CONFIDENCE = (0.8, 0.95)
# The fewest scores from which MAPIE can give both ends of a 95% interval.
MIN_SCORES = 41


class _Issued(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Rows of X are a forecast and its scale."""

    def fit(self, X: Floats, y: Floats) -> Self:
        self.n_features_in_ = 2
        return self

    def predict(self, X: Floats) -> Floats:
        return X[:, 0]


class _ScaledError(BaseRegressionScore):  # type: ignore[misc]
    """The signed error over its scale, so that large and small series can be pooled."""

    def __init__(self) -> None:
        super().__init__(sym=False, consistency_check=False)

    def get_signed_conformity_scores(self, y: Floats, y_pred: Floats, **kwargs: Any) -> Floats:
        return np.asarray((y - y_pred) / kwargs["X"][:, 1])

    def get_estimation_distribution(
        self, y_pred: Floats, conformity_scores: Floats, **kwargs: Any
    ) -> Floats:
        return np.asarray(y_pred + conformity_scores * kwargs["X"][:, 1:])


def stretch(actual: Floats, mean: Floats, scale: Floats) -> float:
    """By how much to multiply `scale` for normal ranges to be as wide as the conformal ones.

    Published ranges sit around the mean, so an interval that is off centre counts as wider.
    """
    reach = reaches(actual, mean, scale, CONFIDENCE)
    return float((reach / norm.ppf((1 + np.array(CONFIDENCE)) / 2)).mean())


def reaches(actual: Floats, mean: Floats, scale: Floats, confidence: Sequence[float]) -> Floats:
    """How far the interval at each level of `confidence` is from the mean, in units of `scale`."""
    rows = np.column_stack([mean, scale])
    regressor = SplitConformalRegressor(
        _Issued().fit(rows, actual), confidence, _ScaledError(), prefit=True
    )
    _, bounds = regressor.conformalize(rows, actual).predict_interval(np.array([[0.0, 1.0]]))
    return np.asarray(np.sqrt((bounds[0] ** 2).mean(axis=0)))
