"""Search a model's settings on time-ordered folds, and try the best on a later period."""

import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import optuna
import polars as pl
import tomlkit
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages import RDBStorage

from forecaster import settings as settings_file
from forecaster.errors import InputError
from forecaster.evaluation import measures
from forecaster.evaluation.backtest import Backtest
from forecaster.evaluation.variants import MEANS_ONLY, Variant
from forecaster.forecasting.training import Workers
from forecaster.progress import log
from forecaster.store.cache import Cache

Loss = Literal["wape", "asymmetric"]
# The last issue times are held out, and the search never sees them.
SEARCH_ISSUES, HELD_OUT_ISSUES = 9, 8
# To be recommended, settings must gain this share there, and win at most of those issue times.
LEAST_GAIN = 0.002

_TREES = {
    "trees": IntDistribution(200, 3000),
    "learning_rate": FloatDistribution(0.005, 0.1, log=True),
    "leaves": IntDistribution(20, 150),
    "depth": IntDistribution(5, 20),
    "leaf_rows": IntDistribution(10, 100),
    "row_share": FloatDistribution(0.6, 1),
    "feature_share": FloatDistribution(0.4, 1),
}
_NETWORK = {
    "dropout": FloatDistribution(0, 0.4),
    "dense_dropout": FloatDistribution(0.1, 0.5),
    "learning_rate": FloatDistribution(5e-4, 1e-2, log=True),
}
# Each model's section of the settings, and its search space.
SPACES: dict[str, tuple[str, dict[str, BaseDistribution]]] = {
    "ridge": ("hourly.ridge", {"alpha": FloatDistribution(1e-4, 100, log=True)}),
    "hourly-lightgbm": ("hourly.lightgbm", _TREES),
    "tcn": (
        "hourly.tcn",
        {
            "filters": IntDistribution(16, 64, step=8),
            "kernel": CategoricalDistribution((2, 3, 5, 7)),
            "blocks": IntDistribution(4, 5),
            **_NETWORK,
        },
    ),
    "lstm": (
        "hourly.lstm",
        {"units": IntDistribution(16, 128, step=16), "layers": IntDistribution(1, 2), **_NETWORK},
    ),
    # The daily trees have no early stopping, and each day's outcome is in many of their rows.
    "lightgbm": (
        "lightgbm",
        _TREES
        | {
            "trees": IntDistribution(20, 400, log=True),
            "leaves": IntDistribution(4, 150, log=True),
            "leaf_rows": IntDistribution(50, 2000, log=True),
        },
    ),
    "hierstt": (
        "hierstt",
        {
            "alpha": FloatDistribution(0, 0.999),
            "learning_rate": FloatDistribution(1e-4, 1e-2, log=True),
            "full_steps": IntDistribution(50, 400, log=True),
        },
    ),
}


@dataclass(frozen=True)
class Outcome:
    """The best settings found, by their full names, and the held-out losses."""

    changes: dict[str, Any]
    trials: int
    current: float
    tuned: float
    wins: int
    issues: int

    @property
    def recommended(self) -> bool:
        return self.tuned < self.current * (1 - LEAST_GAIN) and 2 * self.wins > self.issues


@dataclass(frozen=True)
class Tuner:
    """The `backtest`'s issue times are split into the search's and the held-out ones."""

    backtest: Backtest
    model: str
    loss: Loss
    workers: Workers

    def tune(
        self, folder: Path, trials: int, minutes: float, clock: Callable[[], float] = time.monotonic
    ) -> Outcome:
        """Trials are kept in `folder`, and count toward `trials` when it is run again."""
        deadline, (search, held_out) = clock() + 60 * minutes, self._periods()
        study = self._study(folder, search)
        section, space = SPACES[self.model]

        def variant(number: int, params: dict[str, Any]) -> Variant:
            changes = {f"{section}.{name}": _rounded(value) for name, value in params.items()}
            return Variant(f"trial {number}", (self.model,), changes | MEANS_ONLY)

        while (done := len(_finished(study))) < trials and (not done or clock() < deadline):
            batch = [study.ask(space) for _ in range(min(self.workers.processes, trials - done))]
            variants = [variant(trial.number, trial.params) for trial in batch]
            losses = dict(self._losses(search, variants).group_by("variant").agg(self._loss).rows())
            for trial, own in zip(batch, variants, strict=True):
                study.tell(trial, losses[own.label])
            log.info(
                "Trial %d of %d: the best loss is %.4f", done + len(batch), trials, study.best_value
            )

        best, current = (
            variant(-1, study.best_params),
            Variant("current", (self.model,), MEANS_ONLY),
        )
        rows = self._losses(held_out, [current, best])
        totals = dict(rows.group_by("variant").agg(self._loss).rows())
        by_issue = (
            rows.group_by("variant", "issued").agg(loss=self._loss).pivot("variant", index="issued")
        )
        changes = {name: value for name, value in best.changes.items() if name not in MEANS_ONLY}
        wins = int((by_issue[best.label] < by_issue[current.label]).sum())
        return Outcome(
            changes, done, totals[current.label], totals[best.label], wins, len(by_issue)
        )

    @property
    def _loss(self) -> pl.Expr:
        penalty = self.backtest.settings.hourly.penalty
        if self.loss == "wape":
            return measures.MEASURES["wape"]
        return measures.asymmetric_rmse(penalty if penalty > 1 else 2)

    def _periods(self) -> tuple[Backtest, Backtest]:
        """No outcome of the search is in the held-out period."""
        plan = self.backtest.plan
        held_out = min(HELD_OUT_ISSUES, plan.issues // 3)
        apart = -(-plan.horizon_hours // plan.step_hours) - 1
        count = min(SEARCH_ISSUES, plan.issues - held_out - apart)
        if min(count, held_out) < 3:
            raise InputError(
                "There is too little data to tune on and then check on a later period."
            )
        return (
            replace(
                self.backtest,
                plan=replace(plan, first_issue=plan.times[-held_out - apart - count], issues=count),
            ),
            replace(
                self.backtest,
                plan=replace(plan, first_issue=plan.times[-held_out], issues=held_out),
            ),
        )

    def _losses(self, backtest: Backtest, variants: list[Variant]) -> pl.DataFrame:
        # Each trial's fits are used once, so they are not kept.
        rows = replace(backtest, cache=Cache()).run(variants, self.workers)
        rows = rows.filter(depth=len(backtest.record.hierarchy.levels)).drop_nulls("actual")
        if set(rows["model"]) != {self.model}:
            raise InputError(
                f"{self.model} could not be fitted at every issue time. Try with more history."
            )
        return rows

    def _study(self, folder: Path, search: Backtest) -> optuna.Study:
        settings = self.backtest.settings
        own = [getattr(settings, name) for name in settings_file.MODEL_SECTIONS]
        data = search.record.fingerprint(search.plan.times[-1].date(), search.plan.days)
        name = sha256(repr((self.model, self.loss, own, search.plan, data)).encode()).hexdigest()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        storage = RDBStorage(
            "sqlite://", {"creator": lambda: sqlite3.connect(folder / "tuning.sqlite")}
        )
        study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        # A search that is resumed must not draw its first trials again.
        study.sampler = optuna.samplers.TPESampler(seed=len(study.trials), constant_liar=False)
        return study


def apply(path: Path, changes: dict[str, Any]) -> None:
    """Write settings into the file, keeping its comments and all else."""
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    for name, value in changes.items():
        *sections, key = name.split(".")
        table: Any = document
        for section in sections:
            table = table.setdefault(section, tomlkit.table())
        table[key] = value
    text = tomlkit.dumps(document)
    settings_file.parse(text, path)
    path.with_name(f"{path.name}.before-tuning").write_bytes(path.read_bytes())
    path.write_text(text, encoding="utf-8")


def _finished(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])


def _rounded(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value
