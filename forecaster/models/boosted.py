"""One LightGBM over all nodes and leads, which corrects the structural forecast."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np

from forecaster.core.arrays import Floats, Ints, ratio, sum_behind
from forecaster.core.history import History
from forecaster.models import level
from forecaster.models.calendar_effects import NOISE
from forecaster.models.protocol import Context, State, TooLittleHistory
from forecaster.models.structural import Structural, trust_in_corrections

MIN_DAYS = 140
TRAINING_DAYS = 1460
# The examples are this many rows, or in a large network, this many pairs of a day and a lead.
ROWS, MIN_PAIRS = 40_000, 300
LEAF_DAYS = 10
_OPTIONS = {
    "num_iterations": 60,
    "objective": "huber",
    "alpha": 0.1,
    "learning_rate": 0.05,
    "num_leaves": 15,
    "feature_fraction": 0.6,
    "max_bin": 31,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Boosted:
    structural: Structural
    trees: lightgbm.Booster

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        if (history.weight[0] > 0).sum() < MIN_DAYS:
            raise TooLittleHistory(f"it needs {MIN_DAYS} days of history")
        structural, length = Structural.fit(history, context, None), len(history.days)
        random = np.random.default_rng([context.seed, history.issue.toordinal()])
        pairs = max(ROWS // len(history.hierarchy.nodes), MIN_PAIRS)
        leads = random.integers(1, context.horizon_days + 1, pairs)
        eves = random.integers(max(level.WARM_UP_DAYS, length - TRAINING_DAYS), length - leads)
        features, expected = _examples(history, structural, eves, leads)
        target = ratio(history.filled[:, eves + leads], expected, 1.0) - 1
        weight = history.weight[:, eves + leads] * expected / (1 + NOISE * expected)
        weight = weight * trust_in_corrections(expected)
        data = lightgbm.Dataset(
            features, target.ravel(), weight=weight.ravel() + 1e-6, init_score=np.zeros(target.size)
        )
        # A day's outcome is in many rows, so a leaf's size is counted in days.
        leaf_rows = LEAF_DAYS * target.size // len(np.unique(eves + leads))
        options = _OPTIONS | {"seed": context.seed, "min_data_in_leaf": leaf_rows}
        return cls(structural, lightgbm.train(context.lightgbm.over(options), data))

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        trees = lightgbm.Booster(model_str=state["trees"].tobytes().decode())
        return cls(Structural.restore(state, context), trees)

    def state(self) -> State:
        text = self.trees.model_to_string().encode()
        return self.structural.state() | {"trees": np.frombuffer(text, np.uint8)}

    def predict(self, history: History, days: int) -> Floats:
        eves, leads = np.full(days, len(history.days) - 1), np.arange(1, days + 1)
        features, expected = _examples(history, self.structural, eves, leads)
        change = np.asarray(self.trees.predict(features, num_threads=1)).reshape(expected.shape)
        return np.asarray(expected * (1 + trust_in_corrections(expected) * change).clip(0))


def _examples(
    history: History, structural: Structural, eves: Ints, leads: Ints
) -> tuple[Floats, Floats]:
    """Features (nodes * pairs, features) as of the end of `eves`; and the structural forecast."""
    tree, past, ahead = history.hierarchy, len(history.days), int(leads.max())
    factors = structural.calendar.factors(history, ahead)
    signals = history.once(level.signals, structural.calendar)
    expected = structural.daily(history, eves, leads)
    own = signals.features(eves, leads)
    days = history.calendar.days(history.days.first, past + ahead)
    # How the last three of the target's weekday ran against the level of their time.
    run = ratio(signals.counts, signals.exposure * np.exp(signals.averages[level.BASE]), 1.0)
    latest = eves - -leads % 7
    same_weekday = np.mean([run[:, latest - 7 * week] for week in range(3)], axis=0)
    columns = [
        leads,
        days.weekday[eves + leads],
        days.is_holiday[eves + leads],
        tree.depth[:, None],
    ]
    columns += [
        np.log(factors[:, eves + leads]),
        np.log1p(history.filled.mean(axis=1, keepdims=True)),
        same_weekday,
    ]
    columns += [*np.moveaxis(own, -1, 0), *own[0].T]
    for covariate in history.covariates:
        values = covariate.standard(tree, past, past + ahead)
        lately = sum_behind(values, 3) / 4.8 - sum_behind(values, 30) / 43.8
        columns.append(values[:, eves + leads] if covariate.known_ahead else lately[:, eves])
    table = np.stack([np.broadcast_to(column, expected.shape) for column in columns], axis=-1)
    return table.reshape(expected.size, -1).astype(np.float32), expected
