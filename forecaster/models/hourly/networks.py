"""Train one network on a panel's examples: in two phases, or for a night from an earlier fit."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from forecaster.core.arrays import Floats
from forecaster.models.hourly.learner import two_phases
from forecaster.models.hourly.panel import Examples, Panel
from forecaster.models.neural import training
from forecaster.models.protocol import Context, State

CHECKS, PATIENCE_CHECKS = 10, 3
VALIDATION_BATCHES = 16
NIGHTLY_RATE_SHARE = 0.1
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Job:
    """A network's part in a model. `name` prefixes its weights in the model's state.

    `sample` draws a batch of examples within some hours, and `inputs` gives the network's for them.
    """

    name: str
    build: Callable[[], nn.Module]
    rate: float
    sample: Callable[[np.random.Generator, range], Examples]
    inputs: Callable[[Examples], list[np.ndarray]]

    def run(self, state: State, examples: Examples) -> Floats:
        with torch.no_grad(), training.repeatable(0, _CPU):
            network = self.restored(state).eval()
            return np.asarray(network(*_tensors(self.inputs(examples), _CPU)).numpy())

    def restored(self, state: State) -> nn.Module:
        network = self.build()
        training.load_weights(network, state, self.name)
        return network


def fit(job: Job, panel: Panel, hours: range, context: Context, previous: State | None) -> State:
    """`previous` is a fit of the same job."""
    deadline = context.clock() + 60 * context.hourly.time_limit_minutes
    return training.on_device(
        context.hourly.device,
        lambda device: _Trainer(job, panel, context, device, deadline).fit(hours, previous),
    )


@dataclass(frozen=True)
class _Trainer:
    job: Job
    panel: Panel
    context: Context
    device: torch.device
    deadline: float

    def fit(self, hours: range, previous: State | None) -> State:
        options, seed = self.context.hourly, self.context.seed_for(self.panel.history)
        random = np.random.default_rng(seed)
        with training.repeatable(seed, self.device):
            if previous:
                network, steps = self.job.restored(previous), options.nightly_steps
            else:
                steps, network = self._best_steps(random, *two_phases(hours)), self.job.build()
            batches = [self.job.sample(random, hours) for _ in range(steps)]
            self._train(network, batches, NIGHTLY_RATE_SHARE if previous else 1)
        return training.weights_of(network, self.job.name)

    def _best_steps(self, random: np.random.Generator, early: range, held_out: range) -> int:
        network, steps = self.job.build(), self.context.hourly.full_steps
        checks = [self.job.sample(random, held_out) for _ in range(VALIDATION_BATCHES)]
        stopping = training.Stopping(
            lambda: float(sum(self._loss(network, batch) for batch in checks)),
            max(steps // CHECKS, 1),
            PATIENCE_CHECKS,
            logging.DEBUG,
        )
        batches = [self.job.sample(random, early) for _ in range(steps)]
        return self._train(network, batches, 1, stopping)

    def _train(
        self,
        network: nn.Module,
        batches: list[Examples],
        rate_share: float,
        stopping: training.Stopping | None = None,
    ) -> int:
        return training.train(
            network.to(self.device),
            batches,
            lambda batch: self._loss(network, batch),
            rate_share * self.job.rate,
            lambda: self.context.clock() > self.deadline,
            stopping,
        )

    def _loss(self, network: nn.Module, batch: Examples) -> Tensor:
        change, weight = _tensors(list(self.panel.outcomes(batch)), self.device)
        forecast = network(*_tensors(self.job.inputs(batch), self.device))
        return training.asymmetric_loss(forecast, change, weight, self.context.hourly.penalty)


def _tensors(arrays: list[np.ndarray], device: torch.device) -> list[Tensor]:
    return [torch.tensor(values, dtype=torch.float32, device=device) for values in arrays]
