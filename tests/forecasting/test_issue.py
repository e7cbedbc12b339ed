import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from forecaster.core.ranges import P10, P90, read_ranges
from forecaster.forecasting.issue import issue_forecast
from forecaster.models.hierstt import HierSTT
from forecaster.models.structural import Structural
from forecaster.store.cache import Cache
from tests import builders
from tests.project import daily_csv


def width(forecast, node):
    ranges = read_ranges(forecast, 7, 0).daily[forecast.hierarchy.index[node]]
    return (ranges[:, P90] - ranges[:, P10]).mean()


def test_the_blend_leans_to_the_model_that_erred_less():
    weights = builders.forecast(
        builders.record(days=400), models=("weekday-mean", "seasonal-naive")
    ).weights
    assert sum(weights.values()) == pytest.approx(1)
    assert 0.6 < weights["weekday-mean"] < 1


def test_the_blends_members_are_a_setting(project):
    project.init(daily_csv())
    project.edit("# days = 28", "blend = { ets = 1, weekday-mean = 3 }")
    summary = json.loads((project.run("2023-03-03", model=None) / "run.json").read_text())
    assert summary["models"] == pytest.approx({"ets": 0.25, "weekday-mean": 0.75}, abs=0.05)
    project.edit("ets =", "est =")
    assert "forecast.blend: 'est'" in project.cli("check", code=2).stderr


def test_with_too_little_history_the_others_carry_on_and_it_is_named():
    forecast = builders.forecast(builders.record(days=60), models=())
    assert forecast.model == "blend without hierstt and lightgbm"
    assert forecast.weights == {"structural": 1}
    assert "140 days" in forecast.fallbacks["hierstt"]


def test_a_model_that_diverges_is_replaced_and_named(monkeypatch):
    monkeypatch.setattr(Structural, "predict", lambda *_: np.full((6, 29), np.nan))
    forecast = builders.forecast(builders.record(days=60))
    assert forecast.model == "weekday-mean instead of structural"
    assert forecast.daily.mean() == pytest.approx(100, rel=0.05)


def test_without_past_errors_ranges_are_wide_and_labelled():
    young, old = (builders.forecast(builders.record(days=days, size=500)) for days in (10, 200))
    assert old.spread.days_calibrated and not young.spread.days_calibrated
    assert width(young, ()) > 1.5 * width(old, ())


def test_a_new_site_has_wider_ranges_than_its_twin():
    made = builders.record(days=200, size=300)
    made.daily[0, :-10] = np.nan
    forecast = builders.forecast(made)
    assert width(forecast, ("N", "A")) > 1.3 * width(forecast, ("N", "B"))


def test_the_cache_saves_fits_but_changes_no_number(tmp_path, monkeypatch):
    made, fits, fit = builders.record(days=230), [], HierSTT.fit
    monkeypatch.setattr(HierSTT, "fit", lambda *args: fits.append(args) or fit(*args))
    cold = issue_forecast(builders.members(made), made.end)
    issue_forecast(builders.members(made, Cache(tmp_path)), made.end - timedelta(1))
    fits.clear()
    warm = issue_forecast(builders.members(made, Cache(tmp_path)), made.end)
    np.testing.assert_array_equal(warm.daily, cold.daily)
    np.testing.assert_array_equal(warm.spread.daily, cold.spread.daily)
    trained = [(h.issue, start is not None) for h, _, start in fits if len(h.days) >= 140]
    assert trained == [(made.end, True)]


def test_revised_data_is_never_answered_from_the_cache(tmp_path):
    made = builders.record(days=60)
    before, after = (
        issue_forecast(builders.members(data, Cache(tmp_path)), made.end, ("weekday-mean",))
        for data in (made, replace(made, daily=made.daily * 2))
    )
    np.testing.assert_allclose(after.daily, 2 * before.daily)
