"""The hourly paper's hybrid TCN and LSTM, each one network for all nodes and leads."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from torch import nn

from forecaster.core.arrays import Floats
from forecaster.models.hourly import networks
from forecaster.models.hourly.features import FEATURES, features
from forecaster.models.hourly.learner import Learner
from forecaster.models.hourly.panel import Examples, Panel
from forecaster.models.neural import hybrid
from forecaster.models.protocol import Context, State
from forecaster.settings.models import Hourly

SEQUENCE_HOURS = 168
BATCH = 128


class _Hybrid(Learner):
    @staticmethod
    @abstractmethod
    def design(options: Hourly) -> tuple[Callable[[], nn.Module], float]:
        """What builds the network, and its learning rate."""

    @classmethod
    def learn(cls, panel: Panel, context: Context, previous: State | None) -> State:
        return networks.fit(
            cls._job(panel, context.hourly), panel, panel.period(), context, previous
        )

    def changes(self, panel: Panel) -> Floats:
        return panel.at_every_lead(partial(self._job(panel, self.context.hourly).run, self.learned))

    @classmethod
    def _job(cls, panel: Panel, options: Hourly) -> networks.Job:
        def sample(random: np.random.Generator, hours: range) -> Examples:
            return panel.sample(random, BATCH, hours)

        def inputs(examples: Examples) -> list[np.ndarray]:
            """A week is read once, however many leads it serves."""
            pairs = examples.node * (panel.now + 1) + examples.issue
            _, first, week = np.unique(pairs, return_index=True, return_inverse=True)
            weeks = panel.latest(examples[first], SEQUENCE_HOURS)
            return [weeks, week, features(panel, examples, options)]

        return networks.Job("hybrid.", *cls.design(options), sample, inputs)


class TCN(_Hybrid):
    @staticmethod
    def design(options: Hourly) -> tuple[Callable[[], nn.Module], float]:
        own = options.tcn

        def build() -> nn.Module:
            backbone = hybrid.Convolutions(own.filters, own.kernel, own.blocks, own.dropout)
            return hybrid.Hybrid(backbone, own.filters + FEATURES, own.dense_dropout)

        return build, own.learning_rate


class LSTM(_Hybrid):
    @staticmethod
    def design(options: Hourly) -> tuple[Callable[[], nn.Module], float]:
        own = options.lstm

        def build() -> nn.Module:
            backbone = hybrid.Recurrent(own.units, own.layers, own.dropout)
            return hybrid.Hybrid(backbone, own.units + FEATURES, own.dense_dropout)

        return build, own.learning_rate
