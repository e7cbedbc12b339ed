import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forecaster.forecasting.reconcile import reconcile
from tests.builders import hierarchies


@given(hierarchies(), st.integers(0, 99))
def test_it_is_weighted_least_squares(tree, seed):
    random = np.random.default_rng(seed)
    coherent = tree.sum_up(random.uniform(1, 300, (len(tree.series), 1)))
    base = coherent * random.uniform(0.8, 1.2, coherent.shape)
    expected, *_ = np.linalg.lstsq(tree.summing.toarray() / np.sqrt(base), np.sqrt(base))
    np.testing.assert_allclose(reconcile(tree, base), expected)


@given(hierarchies(), st.integers(0, 99))
def test_a_coherent_forecast_stays_put(tree, seed):
    series = np.random.default_rng(seed).choice([0.0, 3.5, 200], (len(tree.series), 4))
    np.testing.assert_allclose(reconcile(tree, tree.sum_up(series)), series, atol=1e-9)
