"""HierSTT behind the model protocol."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.history import History
from forecaster.models.hierstt_batches import plan
from forecaster.models.hierstt_inputs import Inputs
from forecaster.models.neural import training
from forecaster.models.neural.hierstt import RECIPES, Network, loss
from forecaster.models.neural.windows import PAST_DAYS
from forecaster.models.protocol import Context, State, TooLittleHistory
from forecaster.models.structural import Structural, trust_in_corrections
from forecaster.settings import models as settings

MIN_DAYS = 140
NIGHTLY_RATE_SHARE = 0.3
PAPER_PATIENCE_EPOCHS = 50


@dataclass(frozen=True)
class HierSTT:
    """Forecasts the places; each site is then split among its categories as `structural` does.

    `shape` is the network's depths and its numbers of covariates, and the inputs' checksum.
    """

    network: Network
    shape: tuple[int, int, int, int]
    structural: Structural
    options: settings.HierSTT

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        needed = max(MIN_DAYS, PAST_DAYS + context.horizon_days + 28)
        if (history.weight[0] > 0).sum() < needed:
            raise TooLittleHistory(f"it needs {needed} days of history")
        structural, options = Structural.fit(history, context, None), context.hierstt
        basis = structural if options.corrects else None

        def train(device: torch.device) -> tuple[Network, tuple[int, int, int, int]]:
            return _train(Inputs(history, context.horizon_days, basis, device), context, previous)

        return cls(*training.on_device(options.device, train), structural, options)

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        depths, observed, known, checksum = (int(size) for size in state["shape"])
        network = Network(depths, observed, known, RECIPES[context.hierstt.size].size).eval()
        training.load_weights(network, state)
        structural = Structural.restore(state, context)
        return cls(network, (depths, observed, known, checksum), structural, context.hierstt)

    def state(self) -> State:
        shape = {"shape": np.array(self.shape)}
        return training.weights_of(self.network) | self.structural.state() | shape

    def predict(self, history: History, days: int) -> Floats:
        tree, today = history.hierarchy, np.array([len(history.days)])
        basis = self.structural if self.options.corrects else None
        inputs = Inputs(history, days, basis, torch.device("cpu"))
        panel = inputs.panel()
        batch = panel.windows(torch.tensor(today), days, inputs.levels(today), len(history.days))
        with torch.no_grad(), training.repeatable(0, inputs.device):
            found = batch.counts(self.network(batch, panel))[0].clamp(min=0).double().numpy()
        places = np.vstack([found[:1].repeat(inputs.places.start, axis=0), found])
        structural = self.structural.predict(history, days)
        if basis:
            own = structural[: len(places)]
            places = own + trust_in_corrections(own) * (places - own)
        if not tree.category:
            return places
        split = structural[tree.series_rows]
        sites = tree.parent[tree.series_rows]
        return np.vstack([places, places[sites] * ratio(split, tree.sum_up(split)[sites])])


def _train(
    inputs: Inputs, context: Context, previous: State | None
) -> tuple[Network, tuple[int, int, int, int]]:
    """In full; or for a night's few steps from `previous`, if it had the same places and inputs."""
    options, recipe, panel = context.hierstt, RECIPES[context.hierstt.size], inputs.panel()
    shape = (len(panel.depths), panel.observed.shape[-1], panel.known.shape[-1], inputs.checksum())
    start = previous if previous and tuple(previous["shape"]) == shape else None
    seed, days = context.seed_for(inputs.history), len(inputs.history.days)
    batches = plan(options, days, len(panel.logs), bool(start), np.random.default_rng(seed))
    used = np.unique(np.concatenate([*batches.training, *batches.validation]))
    levels, starts = inputs.levels(used), torch.tensor(used, device=inputs.device)

    def loss_of(batch: Ints, until: int = batches.end) -> torch.Tensor:
        rows = torch.tensor(np.searchsorted(used, batch), device=inputs.device)
        windows = panel.windows(
            starts[rows], inputs.horizon, None if levels is None else levels[rows], until
        )
        return loss(network(windows, panel), windows, panel, options.alpha, recipe.bend)

    def validation_loss() -> float:
        return float(sum(loss_of(batch, days) for batch in batches.validation))

    stopping = None
    if batches.validation:
        epoch = len(batches.training) // options.epochs
        stopping = training.Stopping(validation_loss, epoch, PAPER_PATIENCE_EPOCHS)
    deadline = context.clock() + 60 * options.time_limit_minutes
    with training.repeatable(seed, inputs.device, one_thread=options.size != "paper"):
        network = Network(*shape[:3], recipe.size).to(inputs.device)
        if start:
            training.load_weights(network, start)
        rate = (options.learning_rate or recipe.peak_rate) * (NIGHTLY_RATE_SHARE if start else 1)
        training.train(
            network, batches.training, loss_of, rate, lambda: context.clock() > deadline, stopping
        )
    return network.cpu(), shape
