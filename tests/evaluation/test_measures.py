import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

from forecaster.core.ranges import PERCENTILES
from forecaster.evaluation import measures, significance


def rows(actual, mean, **columns):
    ranges = {f"p{p:g}": np.add(mean, (p - 50) / 20) for p in PERCENTILES}
    table = pl.DataFrame({"actual": actual, "mean": mean} | ranges, strict=False).cast(pl.Float64)
    return table.with_columns(variant=pl.lit("a"), seed=0).with_columns(**columns)


def test_the_measures_of_a_case_worked_by_hand():
    # Misses of +2, -1, +4 and 0; the ranges are 2 and 2.375 either side. One outcome is unknown.
    (found,) = measures.measure(rows([10, 4, 6, 0, None], [8, 5, 2, 0, 99]), ()).to_dicts()
    expected = {
        "count": 4,
        "mae": 7 / 4,
        "rmse": (21 / 4) ** 0.5,
        "wape": 35,
        "smape": 100 * (2 / 9 + 1 / 4.5 + 4 / 4 + 0) / 4,
        "r2": 1 - 21 / 52,
        "bias": -25,
        "asymmetric_rmse_2": (41 / 4) ** 0.5,
        "undercount": 3,
        "under": 50,
        "over": 25,
        "cover80": 62.5,
        "cover95": 75,
        "width80": 4,
        "width95": 4.75,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_quantile_loss_the_floor_and_the_confusion_agree_with_independent_ones():
    random = np.random.default_rng(0)
    rates = random.uniform(0.2, 9, 100_000)
    table = rows(actual := random.poisson(rates), rates, low_cut=3, high_cut=6)
    (found,) = measures.measure(table, ()).to_dicts()
    losses = [
        metrics.mean_pinball_loss(actual, table[f"p{p:g}"], alpha=p / 100) for p in PERCENTILES
    ]
    assert found["quantile_loss"] == pytest.approx(np.mean(losses))
    assert found["floor"] == pytest.approx(found["wape"], rel=0.01)
    assert found["above_floor"] == pytest.approx(found["wape"] - found["floor"])
    counts = measures.confusion(table).sort("happened", "forecast")["count"]
    bands = (np.digitize(values, [3, 6], right=True) for values in (actual, rates.round()))
    assert counts.to_list() == metrics.confusion_matrix(*bands).ravel().tolist()


def test_seeds_are_averaged_and_their_spread_given():
    table = pl.concat([rows([10], [9]), rows([10], [7], seed=1)])
    assert measures.measure(table, ()).select("mae", "mae_sd").row(0) == pytest.approx((2, 2**0.5))


def test_hage_by_hand():
    sites = {"site": pl.Series([None, "A", "B"]), "depth": pl.Series([0, 1, 1])}
    table = rows(
        [100, 70, 30], [0, 0, 0], base=pl.Series([80.0, 60, 30]), issued=1, time=1, **sites
    )
    found = measures.aggregation_errors(table, ["site"])
    assert found.select("of_forecasts", "of_actuals").rows() == [(12.5, 10)]


def equal_models(random, issues, step_days):
    """Two models' mean absolute errors over 28-day horizons, in which they share every day."""
    daily = np.abs(
        random.normal(size=(2, issues * step_days + 28))
        + random.normal(size=issues * step_days + 28)
    )
    windows = np.lib.stride_tricks.sliding_window_view(daily, 28, axis=1)
    return windows[:, : issues * step_days : step_days].mean(axis=2)


@pytest.mark.parametrize(("issues", "step_days"), [(26, 13), (52, 7), (120, 1), (365, 1)])
def test_under_equal_models_diebold_mariano_rejects_about_5_percent(issues, step_days):
    random = np.random.default_rng(0)
    tests = [
        significance.diebold_mariano(*equal_models(random, issues, step_days), 28 / step_days)
        for _ in range(1500)
    ]
    assert np.mean([p < 0.05 for _, p in tests]) == pytest.approx(0.05, abs=0.02)


def test_diebold_mariano_by_hand_and_that_it_finds_a_worse_model():
    gaps, times = np.array([3.0, 1, 4, 1, 5, 9]), np.arange(6) + 0.5
    waves = [(gaps * np.cos(np.pi * j * times / 6)).sum() ** 2 * 2 / 6 for j in (1, 2, 3)]
    statistic = gaps.mean() / (np.mean(waves) / 6) ** 0.5
    assert significance.diebold_mariano(gaps, 0 * gaps, 1) == pytest.approx(
        (statistic, 2 * stats.t.sf(statistic, 3))
    )
    first, second = equal_models(np.random.default_rng(0), 26, 13)
    assert significance.diebold_mariano(first, 1.3 * second, 28 / 13)[1] < 0.01
    assert significance.diebold_mariano(first[:5], second[:5], 28 / 13) is None


def test_the_interval_holds_the_true_loss_about_95_times_in_100_despite_overlap():
    random, truth = np.random.default_rng(0), 2 / np.pi**0.5
    ends = [significance.interval(equal_models(random, 52, 7)[0], 4) for _ in range(300)]
    assert np.mean([low < truth < high for low, high in ends]) == pytest.approx(0.95, abs=0.035)


def test_rank_tests_by_hand():
    best = np.arange(6.0)
    # Six gaps of one sign; and the same order of three models in all six, a chi-square of 12.
    assert significance.wilcoxon(best, 2 * best + 1, 1) == pytest.approx(2 / 2**6)
    assert significance.friedman([best, best + 1, best + 2], 1) == pytest.approx(np.exp(-6))
