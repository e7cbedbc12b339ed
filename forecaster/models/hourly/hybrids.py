"""The hourly paper's hybrid TCN and LSTM, each one network for all nodes and leads."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from torch import nn

from forecaster.core.arrays import Floats
from forecaster.models.hourly import networks
from forecaster.models.hourly.features import FEATURES, features
from forecaster.models.hourly.learner import Learner
from forecaster.models.hourly.panel import Examples, Panel
from forecaster.models.neural import hybrid
from forecaster.models.protocol import Context, State

SEQUENCE_HOURS = 168
BATCH = 128


class _Hybrid(Learner):
    build: ClassVar[Callable[[int], nn.Module]]
    rate: ClassVar[float]

    @classmethod
    def learn(cls, panel: Panel, context: Context, previous: State | None) -> State:
        return networks.fit(cls._job(panel), panel, panel.period(), context, previous)

    def changes(self, panel: Panel) -> Floats:
        return panel.at_every_lead(partial(self._job(panel).run, self.learned))

    @classmethod
    def _job(cls, panel: Panel) -> networks.Job:
        def inputs(examples: Examples) -> list[np.ndarray]:
            """A week is read once, however many leads it serves."""
            pairs = examples.node * (panel.now + 1) + examples.issue
            _, first, week = np.unique(pairs, return_index=True, return_inverse=True)
            return [panel.latest(examples[first], SEQUENCE_HOURS), week, features(panel, examples)]

        return networks.Job(
            "hybrid.",
            lambda: cls.build(FEATURES),
            cls.rate,
            lambda random, hours: panel.sample(random, BATCH, hours),
            inputs,
        )


class TCN(_Hybrid):
    build, rate = hybrid.tcn, 0.0024


class LSTM(_Hybrid):
    build, rate = hybrid.lstm, 0.0063
