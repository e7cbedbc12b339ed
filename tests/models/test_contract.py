"""What every registered model promises, in every unit that it offers."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load, save

from forecaster.core.covariates import Covariate
from forecaster.core.hierarchy import Hierarchy
from forecaster.models.registry import MODELS
from forecaster.settings.models import HierSTT
from tests import builders

TREE = Hierarchy.of(
    ("region", "site"),
    "triage",
    [("N", "A", "1"), ("N", "A", "2"), ("N", "B", "2"), ("S", "C", "1"), ("S", "D", "1")],
)
every_model = pytest.mark.parametrize(
    ("name", "unit"), [(name, unit) for name, entry in MODELS.items() for unit in entry.units]
)


@pytest.fixture(scope="module")
def history():
    made = builders.record(TREE, 290, [2, 150, 60, 0, 400], hourly=True)
    made.hourly[2, : 24 * 270] = np.nan
    made.hourly[4, -24 * 4 :] = np.nan
    weather = np.where(np.arange(290) % 9, np.random.default_rng(0).normal(size=(4, 290)), np.nan)
    return builders.history(
        replace(made, covariates=(Covariate("weather", False, TREE.sites, weather),))
    )


@every_model
def test_it_forecasts_every_node_at_about_its_size(name, unit, history):
    means = MODELS[name].load().fit(history, builders.context(unit), None).predict(history, 14)
    assert means.shape == (len(TREE.nodes), 14 if unit == "day" else 14 * 24 + 1)
    assert (means >= 0).all()
    sizes = TREE.sum_up(np.array([2, 150, 60, 0, 400.0]))
    np.testing.assert_allclose(means.sum(axis=1) / 14, sizes, rtol=0.2, atol=1.5)


@every_model
def test_fitting_again_or_restoring_gives_the_same_forecast(name, unit, history):
    model, context = MODELS[name].load(), builders.context(unit)
    fitted = model.fit(history, context, None)
    means = fitted.predict(history, 7)
    stored = load(save({part: values.copy() for part, values in fitted.state().items()}))
    np.testing.assert_array_equal(model.restore(stored, context).predict(history, 7), means)
    np.testing.assert_array_equal(model.fit(history, context, None).predict(history, 7), means)


@every_model
def test_it_can_start_from_a_fit_to_another_hierarchy(name, unit, history):
    model, context = MODELS[name].load(), builders.context(unit)
    alone = builders.history(tree=builders.ONE_SITE, days=150, hourly=True)
    previous = model.fit(history, context, None).state()
    means = model.fit(alone, context, previous).predict(alone, 7)
    assert means.sum(axis=1) / 7 == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize("name", ["hierstt", "lightgbm"])
def test_corrections_do_not_pull_small_counts_down(name):
    history = builders.history(days=400, size=[0.5, 2, 4])
    fitted = MODELS[name].load().fit(history, builders.context("day", HierSTT(full_steps=60)), None)
    structural = fitted.structural.predict(history, 28).sum(axis=1)
    np.testing.assert_allclose(fitted.predict(history, 28).sum(axis=1), structural, rtol=0.02)
