import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch

from forecaster.models import hierstt
from forecaster.models.hierstt import HierSTT
from forecaster.models.neural import training
from forecaster.models.protocol import TooLittleHistory
from forecaster.settings import models as settings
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
    fitted = fit(history, full_steps=30, reads="counts")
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


def test_the_paper_size_trains_and_keeps_its_best_epoch(history, monkeypatch):
    kept, weights_of = [], training.weights_of
    monkeypatch.setattr(
        training, "weights_of", lambda network: kept.append(weights_of(network)) or kept[-1]
    )
    fitted = fit(history, size="paper", epochs=2)
    assert sum(p.numel() for p in fitted.network.parameters()) > 2_000_000
    np.testing.assert_array_equal(
        weights_of(fitted.network)["top.head.weight"], kept[-1]["top.head.weight"]
    )
    assert fitted.predict(history, 7)[0].mean() == pytest.approx(610, rel=0.05)


def test_training_stops_when_the_validation_loss_has_stopped_falling():
    network, losses, seen = torch.nn.Linear(1, 1), iter([3, 1, 2, 2, 0]), []

    def validate():
        seen.append(network.bias.item())
        return next(losses)

    stopping = training.Stopping(validate, every_steps=2, patience=2)
    training.train(network, range(10), lambda _: network.bias.sum(), 0.1, lambda: False, stopping)
    assert len(seen) == 4 and network.bias.item() == seen[1]


def test_a_night_starts_from_the_last_fit_unless_the_sites_have_changed(history, monkeypatch):
    state, steps = fit(history, full_steps=1).state(), []
    monkeypatch.setattr(training, "train", lambda _, batches, *rest: steps.append(len(batches)))
    made = builders.record(days=210)
    made.daily[0] = np.nan
    for later in (builders.history(days=220), builders.history(made)):
        HierSTT.fit(later, builders.context("day", settings.HierSTT()), state)
    assert steps == [10, 150]


def test_out_of_gpu_memory_it_trains_on_the_cpu(history, monkeypatch):
    train = hierstt._train

    def short_of_memory(inputs, *rest):
        if inputs.device.type == "cuda":
            raise torch.OutOfMemoryError
        return train(inputs, *rest)

    monkeypatch.setattr(hierstt, "_train", short_of_memory)
    means = [
        fit(history, full_steps=2, device=name).predict(history, 7) for name in ("cuda", "cpu")
    ]
    np.testing.assert_array_equal(*means)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_gpu_learns_what_the_cpu_does(history):
    means = [
        fit(history, reads="counts", device=name).predict(history, 28) for name in ("cuda", "cpu")
    ]
    np.testing.assert_allclose(*means, rtol=0.06)
