"""The HierSTT network and its loss: a TFT for the total, then each level given the one above."""

from dataclasses import dataclass, replace
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecaster.models.neural.layers import Size
from forecaster.models.neural.spatiotemporal import SpatioTemporal
from forecaster.models.neural.tft import TemporalFusion
from forecaster.models.neural.windows import CALENDAR_SIZES, OWN_KNOWN, OWN_OBSERVED, Panel, Windows


@dataclass(frozen=True)
class Recipe:
    """A size of network with its way of training. `bend` is where Smooth L1 turns linear."""

    size: Size
    peak_rate: float
    bend: float


RECIPES = {
    "compact": Recipe(Size(width=32, blocks=1, heads=2, dropout=0.0), peak_rate=1e-3, bend=0.5),
    "paper": Recipe(Size(width=128, blocks=2, heads=4, dropout=0.2), peak_rate=3e-4, bend=1.0),
}


class Network(nn.Module):
    def __init__(self, depths: int, observed: int, known: int, size: Size) -> None:
        super().__init__()
        inputs = (OWN_OBSERVED + observed, OWN_KNOWN + known, CALENDAR_SIZES)
        self.top = TemporalFusion(*inputs, replace(size, dropout=size.dropout / 2))
        self.below = nn.ModuleList(SpatioTemporal(*inputs, size) for _ in range(depths - 1))
        for name, parameter in self.named_parameters():
            if ".head." in name:  # Training starts from the baseline.
                nn.init.zeros_(parameter)

    def forward(self, batch: Windows, panel: Panel) -> Tensor:
        """(batch, places, horizon), in the units of `batch.target`."""
        with torch.autocast("cuda", torch.bfloat16, enabled=_has_bfloat16(batch.known)):
            top: Tensor = self.top(batch.observed[:, 0], batch.known[:, 0], batch.calendar)
            found = top[:, None]
            for above, (network, rows) in enumerate(zip(self.below, panel.depths[1:], strict=True)):
                parent = found[:, panel.ancestors[above, rows]]
                own = network(batch.observed[:, rows], batch.known[:, rows], batch.calendar, parent)
                found = torch.cat([found, own], dim=1)
        return found.float()


def loss(forecast: Tensor, batch: Windows, panel: Panel, alpha: float, bend: float) -> Tensor:
    """Smooth L1 at each level, mixed by `alpha` with the gaps between levels' forecasts."""
    errors = functional.smooth_l1_loss(forecast, batch.target, reduction="none", beta=bend)
    accuracy = [
        (errors * batch.weight)[:, rows].sum() / batch.weight[:, rows].sum().clamp(min=1)
        for rows in panel.depths
    ]
    return (1 - alpha) * torch.stack(accuracy).sum() + alpha * _incoherence(
        forecast, batch, panel, bend
    )


def _incoherence(forecast: Tensor, batch: Windows, panel: Panel, bend: float) -> Tensor:
    """How far each level's counts are from the sums of every level below it.

    Gaps are taken in counts, then divided by the parent's size, so that one `alpha` means the same
    for a town as for a country.
    """
    counts, scale = batch.counts(forecast), batch.unit * batch.baseline.exp()
    total = counts.new_zeros(())
    for (depth, upper), (_, lower) in combinations(enumerate(panel.depths), 2):
        sums = torch.zeros_like(counts).index_add(
            1, panel.ancestors[depth, lower], counts[:, lower]
        )
        gap = ((counts - sums) / scale)[:, upper]
        total = total + functional.smooth_l1_loss(gap, torch.zeros_like(gap), beta=bend)
    return total


def _has_bfloat16(values: Tensor) -> bool:
    return values.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
