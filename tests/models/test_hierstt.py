import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch

from forecaster import settings
from forecaster.models.hierstt import HierSTT
from forecaster.models.protocol import TooLittleHistory
from tests import builders


def fit(history, clock=lambda: 0.0, **options):
    return HierSTT.fit(history, builders.context("day", settings.HierSTT(**options), clock), None)


@pytest.fixture(scope="module")
def history():
    return builders.history(days=210, size=[60, 150, 400])


def test_training_finds_the_weekly_pattern(history):
    means = fit(history, full_steps=150, reads="counts").predict(history, 28)
    truth = history.hierarchy.sum_up(np.array([[60.0], [150], [400]]) * np.tile(builders.WEEK, 4))
    assert np.abs(means / truth - 1).mean() < 0.04  # A flat forecast is 0.08 out.


def test_a_higher_alpha_brings_the_levels_closer(history):
    def gap(alpha):
        means = fit(history, full_steps=80, alpha=alpha, reads="counts").predict(history, 28)
        return np.abs(history.hierarchy.sum_up(means[-3:]) - means).sum()

    assert gap(0.9) < 0.7 * gap(0.0)


def test_changing_the_top_forecast_changes_every_lower_one(history):
    fitted = fit(history, full_steps=2)
    before = fitted.predict(history, 7)
    with torch.no_grad():
        fitted.network.top.head.bias += 1
    assert (fitted.predict(history, 7) != before).all()


def test_it_stops_when_out_of_time(history):
    with pytest.raises(TimeoutError, match="step 3 of 150"):
        fit(history, clock=itertools.count(0, 25).__next__, time_limit_minutes=1)


def test_it_says_how_much_history_it_needs():
    with pytest.raises(TooLittleHistory, match="140 days"):
        fit(builders.history(days=100))


def test_the_networks_import_only_torch_and_numpy():
    code = (
        "import sys, forecaster.models.neural.hierstt, forecaster.models.neural.training;"
        "sys.exit(any(name in sys.modules for name in ('polars', 'scipy', 'pydantic')))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
