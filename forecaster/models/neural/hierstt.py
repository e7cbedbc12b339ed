"""The HierSTT network and its loss: a TFT for the total, then each level given the one above."""

from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecaster.models.neural.layers import Size
from forecaster.models.neural.spatiotemporal import SpatioTemporal
from forecaster.models.neural.tft import TemporalFusion

PAST_DAYS = 42
# The network sees log counts less their mean over the window, in these units.
LOG_UNIT = 0.1
# Weekday, month, and whether the day or the one before is a holiday.
CALENDAR_SIZES = (7, 12, 4)
KNOWN_FEATURES = 3


COMPACT = Size(width=32, blocks=1, heads=2, dropout=0.0)


@dataclass(frozen=True)
class Windows:
    """A batch. Axis 1 is the places, depth by depth; times are the past days, then the horizon."""

    centre: Tensor
    observed: Tensor
    known: Tensor
    calendar: Tensor
    target: Tensor
    weight: Tensor

    def counts(self, forecast: Tensor) -> Tensor:
        return torch.expm1(self.centre + LOG_UNIT * forecast)


@dataclass(frozen=True)
class Panel:
    """Every place's days, running on through the horizon with zero weight.

    `logs`, `weight`, `is_open` and `last_year` are (places, days); `covariates` has a third axis;
    `calendar` is (days, 3). `ancestors` (depths, places) is each place's ancestor at each depth.
    """

    logs: Tensor
    weight: Tensor
    is_open: Tensor
    last_year: Tensor
    covariates: Tensor
    calendar: Tensor
    ancestors: Tensor
    depths: tuple[slice, ...]

    def windows(self, issues: Tensor, horizon: int) -> Windows:
        """The windows whose first forecast days are `issues`."""
        steps = torch.arange(-PAST_DAYS, horizon, device=issues.device)
        days = issues[:, None] + steps
        logs, weight, is_open, last_year, covariates = (
            values[:, days].transpose(0, 1)
            for values in (self.logs, self.weight, self.is_open, self.last_year, self.covariates)
        )
        centre = logs[..., :PAST_DAYS].mean(dim=-1, keepdim=True)
        scaled = (logs - centre) / LOG_UNIT
        past = scaled[..., :PAST_DAYS]
        same_weekday = torch.unflatten(past, -1, (-1, 7)).mean(dim=-2)[..., steps % 7]
        season = (last_year - last_year[..., :PAST_DAYS].mean(dim=-1, keepdim=True)) / LOG_UNIT
        own = torch.stack([past, weight[..., :PAST_DAYS], (centre / 5 - 1).expand_as(past)], dim=-1)
        return Windows(
            centre=centre,
            observed=torch.cat([own, covariates[:, :, :PAST_DAYS]], dim=-1),
            known=torch.stack([same_weekday, season, is_open], dim=-1),
            calendar=self.calendar[days],
            target=scaled[..., PAST_DAYS:],
            weight=weight[..., PAST_DAYS:] * weight[..., :PAST_DAYS].mean(dim=-1, keepdim=True),
        )


class Network(nn.Module):
    def __init__(self, depths: int, covariates: int, size: Size) -> None:
        super().__init__()
        inputs = (3 + covariates, KNOWN_FEATURES, CALENDAR_SIZES, size)
        self.top = TemporalFusion(*inputs)
        self.below = nn.ModuleList(SpatioTemporal(*inputs) for _ in range(depths - 1))

    def forward(self, batch: Windows, panel: Panel) -> Tensor:
        """(batch, places, horizon), in the units of `batch.target`."""
        found: Tensor = self.top(batch.observed[:, 0], batch.known[:, 0], batch.calendar)[:, None]
        for above, (network, rows) in enumerate(zip(self.below, panel.depths[1:], strict=True)):
            parent = found[:, panel.ancestors[above, rows]]
            own = network(batch.observed[:, rows], batch.known[:, rows], batch.calendar, parent)
            found = torch.cat([found, own], dim=1)
        return found


def loss(forecast: Tensor, batch: Windows, panel: Panel, alpha: float) -> Tensor:
    """Smooth L1 at each level, mixed by `alpha` with the gaps between levels' forecasts."""
    errors = functional.smooth_l1_loss(forecast, batch.target, reduction="none", beta=0.5)
    accuracy = torch.stack(
        [
            (errors * batch.weight)[:, rows].sum() / batch.weight[:, rows].sum().clamp(min=1)
            for rows in panel.depths
        ]
    )
    return (1 - alpha) * accuracy.sum() + alpha * incoherence(forecast, batch, panel)


def incoherence(forecast: Tensor, batch: Windows, panel: Panel) -> Tensor:
    """How far each level's counts are from the sums of every level below it.

    Gaps are taken in counts, then divided by the parent's size, so that one `alpha` means the same
    for a town as for a country.
    """
    counts = batch.counts(forecast)
    total = counts.new_zeros(())
    for (depth, upper), (_, lower) in combinations(enumerate(panel.depths), 2):
        sums = torch.zeros_like(counts).index_add(
            1, panel.ancestors[depth, lower], counts[:, lower]
        )
        gap = (counts - sums)[:, upper] / (LOG_UNIT * batch.centre[:, upper].exp())
        total = total + functional.smooth_l1_loss(gap, torch.zeros_like(gap), beta=0.5)
    return total
