"""One LightGBM on the paper's features, for all nodes and leads."""

import numpy as np

from forecaster.core.arrays import Floats
from forecaster.models.hourly import trees
from forecaster.models.hourly.features import features
from forecaster.models.hourly.learner import Learner, two_phases
from forecaster.models.hourly.panel import Panel
from forecaster.models.protocol import Context, State

MAX_ROWS = 40_000
_OPTIONS = {
    "num_iterations": 400,
    "num_leaves": 20,
    "max_depth": 8,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.5,
}


class HourlyBoosted(Learner):
    @classmethod
    def learn(cls, panel: Panel, context: Context, previous: State | None) -> State:
        seed, hours = context.seed_for(panel.history), panel.period()
        count = min(MAX_ROWS, len(panel.nodes) * len(hours))
        examples = panel.sample(np.random.default_rng(seed), count, hours)
        rows = trees.Rows(features(panel, examples, context.hourly), *panel.outcomes(examples))
        held_out = examples.hour >= two_phases(hours)[1].start
        options = context.hourly.lightgbm.over(_OPTIONS) | {"seed": context.seed}
        return {"trees": trees.grow(rows, held_out, context.hourly.penalty, options)}

    def changes(self, panel: Panel) -> Floats:
        return panel.at_every_lead(
            lambda examples: trees.predict(
                self.learned["trees"], features(panel, examples, self.context.hourly)
            )
        )
