import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecaster.forecasting import reconcile as module
from forecaster.forecasting.reconcile import reconcile
from forecaster.settings.models import Forecasting
from tests.builders import NETWORK, hierarchies

METHODS = ["mint", "bottom-up", "top-down", "middle-out"]


def textbook_mint(tree, base, errors):
    """With every matrix written out."""
    count = errors.shape[1]
    prior = module.PRIOR_OBSERVATIONS * module.OVERLAP_COLUMNS
    sd = np.sqrt(((errors**2).sum(axis=1) + prior * base.mean(axis=1)) / (count + prior))
    standard = errors / np.sqrt((errors**2).mean(axis=1, keepdims=True))
    products = standard[:, None] * standard
    apart = ~np.eye(len(base), dtype=bool)
    noise = products.var(axis=-1)[apart].sum() / (count / module.OVERLAP_COLUMNS)
    shrinkage = min(1, noise / (products.mean(axis=-1)[apart] ** 2).sum())
    precision = np.linalg.inv(
        np.outer(sd, sd) * np.where(apart, (1 - shrinkage) * products.mean(axis=-1), 1)
    )
    summing = tree.summing.toarray()
    return np.linalg.solve(summing.T @ precision @ summing, summing.T @ precision @ base)


@given(hierarchies(), st.integers(0, 99))
def test_mint_is_the_textbook_formula(tree, seed):
    random = np.random.default_rng(seed)
    coherent = tree.sum_up(random.uniform(100, 300, (len(tree.series), 3)))
    base = coherent * random.uniform(0.95, 1.05, coherent.shape)
    errors = tree.sum_up(random.normal(0, 15, (len(tree.series), 200)))
    errors += random.normal(0, 10, errors.shape)
    found = reconcile(tree, base, errors, Forecasting())
    np.testing.assert_allclose(found, textbook_mint(tree, base, errors), rtol=1e-5)


@given(hierarchies(), st.integers(0, 99), st.sampled_from(METHODS))
def test_a_coherent_forecast_stays_put(tree, seed, method):
    series = np.random.default_rng(seed).choice([0.0, 3.5, 200], (len(tree.series), 4))
    errors = np.full((len(tree.nodes), seed % 3), np.nan)
    found = reconcile(tree, tree.sum_up(series), errors, Forecasting(reconcile=method))
    np.testing.assert_allclose(found, series, atol=1e-6)


def test_mint_never_goes_negative():
    base = np.array([[10.0], [1], [9], [0.5], [400], [9]])
    errors = np.random.default_rng(0).normal(size=(6, 500)) * np.array(
        [[1], [1], [1], [90], [90], [1]]
    )
    assert reconcile(NETWORK, base, errors, Forecasting()).min() == 0


@pytest.mark.parametrize(
    ("method", "expected"),
    [("bottom-up", [10, 30, 50]), ("middle-out", [15, 45, 40]), ("top-down", [30, 90, 80])],
)
def test_the_other_methods_keep_their_level(method, expected):
    base = np.array([[200.0], [60], [40], [10], [30], [50]])
    assert reconcile(NETWORK, base, base[:, :0], Forecasting(reconcile=method))[
        :, 0
    ] == pytest.approx(expected)
