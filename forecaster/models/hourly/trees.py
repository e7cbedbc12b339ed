"""LightGBM under the asymmetric loss, trained in two phases."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from forecaster.core.arrays import Floats
from forecaster.models.hourly.learner import asymmetric

PATIENCE_TREES = 20
_OPTIONS = {
    "learning_rate": 0.067,
    "max_bin": 31,
    "metric": "none",
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Rows:
    """Features, outcomes and their weights."""

    x: Floats
    y: Floats
    weight: Floats

    def dataset(
        self, keep: np.ndarray | slice = slice(None), like: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        return lightgbm.Dataset(self.x[keep], self.y[keep], reference=like)


def grow(rows: Rows, held_out: np.ndarray, penalty: float, options: dict[str, Any]) -> np.ndarray:
    """Find the best number of trees on the rows `held_out`, then grow that many on all."""

    def train(
        keep: np.ndarray | slice, data: lightgbm.Dataset, trees: int, **stopping: Any
    ) -> lightgbm.Booster:
        y, weight = rows.y[keep], rows.weight[keep] + 1e-9

        def objective(forecast: Floats, _: lightgbm.Dataset) -> tuple[Floats, Floats]:
            curvature = weight * asymmetric(y - forecast, penalty)
            return curvature * (forecast - y), curvature

        own = {"objective": objective, "num_iterations": trees}
        return lightgbm.train(_OPTIONS | options | own, data, **stopping)

    def loss(forecast: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        misses = rows.y[held_out] - forecast
        return (
            "loss",
            float(rows.weight[held_out] @ (asymmetric(misses, penalty) * misses**2)),
            False,
        )

    early = rows.dataset(~held_out)
    trial = train(
        ~held_out,
        early,
        options["num_iterations"],
        valid_sets=[rows.dataset(held_out, early)],
        feval=loss,
        callbacks=[lightgbm.early_stopping(PATIENCE_TREES, verbose=False)],
    )
    trees = train(slice(None), rows.dataset(), trial.best_iteration)
    return np.frombuffer(trees.model_to_string().encode(), np.uint8)


def predict(trees: np.ndarray, x: Floats) -> Floats:
    booster = lightgbm.Booster(model_str=trees.tobytes().decode())
    return np.asarray(booster.predict(x, num_threads=1))
