"""HierSTT behind the model protocol: from a history to tensors, and back to counts."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import torch

from forecaster.core.arrays import Floats, ratio, sum_around, sum_behind
from forecaster.core.history import History, closed_days
from forecaster.models.neural import training
from forecaster.models.neural.hierstt import COMPACT, PAST_DAYS, Network, Panel, loss
from forecaster.models.protocol import Context, State, TooLittleHistory

MIN_DAYS = 140
FULL_RATE = 5e-3
NIGHTLY_RATE = 1e-3
# A batch holds about this many place-windows, so a step costs the same in any network.
BATCH_PLACES = 128
# Windows are drawn less often as they age.
HALF_LIFE_DAYS = 730


@dataclass(frozen=True)
class HierSTT:
    """Forecasts the places; each site is then split by its categories' recent shares."""

    network: Network
    shape: tuple[int, int]
    device: torch.device

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        horizon, options = context.horizon_days, context.hierstt
        needed = max(MIN_DAYS, PAST_DAYS + 2 * horizon)
        if (history.weight[0] > 0).sum() < needed:
            raise TooLittleHistory(f"it needs {needed} days of history")
        device = training.pick_device(options.device)
        panel = _panel(history, horizon, device)
        shape = (len(panel.depths), len(history.covariates))
        # The latest windows end in days still to come, which have no weight.
        issues = np.arange(PAST_DAYS, len(history.days) - 6)
        chances = torch.tensor(0.5 ** (-(issues - issues[-1]) / HALF_LIFE_DAYS))
        size = int(np.clip(BATCH_PLACES // len(panel.logs), 2, 32))
        deadline = context.clock() + 60 * options.time_limit_minutes

        def next_loss() -> torch.Tensor:
            drawn = PAST_DAYS + torch.multinomial(chances, size, replacement=True)
            batch = panel.windows(drawn.to(device), horizon)
            return loss(network(batch, panel), batch, panel, options.alpha)

        with training.repeatable(context.seed * 1_000_000 + history.issue.toordinal()):
            network = Network(*shape, COMPACT).to(device)
            steps, rate = options.full_steps, FULL_RATE
            if previous is not None and tuple(previous["shape"]) == shape:
                training.load_weights(network, previous)
                steps, rate = options.nightly_steps, NIGHTLY_RATE
            training.train(network, next_loss, steps, rate, lambda: context.clock() > deadline)
        return cls(network, shape, device)

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        depths, covariates = (int(size) for size in state["shape"])
        device = training.pick_device(context.hierstt.device)
        network = Network(depths, covariates, COMPACT).to(device).eval()
        training.load_weights(network, state)
        return cls(network, (depths, covariates), device)

    def state(self) -> State:
        return training.weights_of(self.network) | {"shape": np.array(self.shape)}

    def predict(self, history: History, days: int) -> Floats:
        tree = history.hierarchy
        panel = _panel(history, days, self.device)
        batch = panel.windows(torch.tensor([len(history.days)], device=self.device), days)
        with torch.no_grad(), training.repeatable(0):
            found = batch.counts(self.network(batch, panel))[0].clamp(min=0).double().cpu().numpy()
        top = _top(history)
        places = np.vstack([found[:1].repeat(top, axis=0), found])
        if not tree.category:
            return places
        recent = sum_behind(history.filled, 30)[:, -1:]
        sites = tree.parent[tree.series_rows]
        return np.vstack([places, places[sites] * ratio(recent[tree.series_rows], recent[sites])])


def _top(history: History) -> int:
    """The deepest depth that has one place. Those above it are the same series again."""
    tree = history.hierarchy
    return int((np.bincount(tree.depth)[: len(tree.levels) + 1] == 1).sum()) - 1


def _panel(history: History, horizon: int, device: torch.device) -> Panel:
    tree, top = history.hierarchy, _top(history)
    places = slice(top, tree.site_rows.stop)
    length = len(history.days)
    days = history.calendar.days(history.days.first, length + horizon)
    eve = history.calendar.days(history.days.first - timedelta(1), length + horizon)
    logs, weight = np.log1p(history.filled[places]), history.weight[places]
    # A year ago is 364 days, so that it is the same weekday. Before the data starts it is flat.
    smooth = sum_around(logs, 3) / sum_around(np.ones(length), 3)
    last_year = smooth[:, (np.arange(length + horizon) - 364).clip(0)]
    closed = closed_days(tree, history.closures, days).astype(float)
    covariates = [
        _standard(_mean_over_sites(history, v)[places]) for v in history.covariates.values()
    ]
    lineage = [
        [tree.index[place[:depth]] - top for place in tree.nodes[places]]
        for depth in range(top, len(tree.levels) + 1)
    ]

    def real(values: Floats) -> torch.Tensor:
        padding = [(0, 0)] * values.ndim
        padding[1] = (0, length + horizon - values.shape[1])
        return torch.tensor(np.pad(values, padding), dtype=torch.float32, device=device)

    calendar = np.column_stack([days.weekday, days.month - 1, days.is_holiday + 2 * eve.is_holiday])
    depths = (tree.at(depth) for depth in range(top, len(tree.levels) + 1))
    return Panel(
        logs=real(logs),
        weight=real(weight),
        is_open=real(1 - _mean_over_sites(history, closed)[places]),
        last_year=real(last_year),
        covariates=real(np.stack(covariates, -1) if covariates else np.zeros((*logs.shape, 0))),
        calendar=torch.tensor(calendar, device=device),
        ancestors=torch.tensor(lineage, device=device),
        depths=tuple(slice(rows.start - top, rows.stop - top) for rows in depths),
    )


def _mean_over_sites(history: History, by_site: Floats) -> Floats:
    """(sites, days) to (nodes, days), over the values that are known."""
    tree = history.hierarchy
    by_series = by_site[tree.site_of]
    known = tree.sum_up(np.isfinite(by_series).astype(float))
    return ratio(tree.sum_up(np.nan_to_num(by_series)), known, np.nan)


def _standard(values: Floats) -> Floats:
    """Each row in standard deviations from its mean; zero where unknown."""
    masked = np.ma.masked_invalid(values)
    scaled = (masked - masked.mean(axis=1, keepdims=True)) / masked.std(axis=1, keepdims=True)
    return np.asarray(scaled.filled(0).clip(-3, 3))
