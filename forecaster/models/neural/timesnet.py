"""TimesNet (Wu and others, 2023): a sequence folded by its periods, and convolved in 2D."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from forecaster.models.neural.layers import zeroed

PAST_HOURS = FUTURE_HOURS = 168
WIDTH, PERIODS, DROPOUT = 8, 3, 0.2
KERNELS = (1, 3, 5)


def periods_of(counts: np.ndarray) -> list[int]:
    """The lengths in hours of the strongest cycles in whole weeks of `counts`.

    They are chosen once, and not per batch, so that no forecast depends on its batch's others.
    """
    weeks = np.resize(counts, (max(len(counts) // PAST_HOURS, 1), PAST_HOURS))
    strength = np.abs(np.fft.rfft(weeks)).mean(axis=0)[1:]
    return [round(PAST_HOURS / (k + 1)) for k in np.argsort(-strength, kind="stable")[:PERIODS]]


class _Inception(nn.Module):
    """The mean of convolutions of several sizes, computed as one."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes = nn.ParameterList(nn.Conv2d(WIDTH, WIDTH, size).weight for size in KERNELS)
        self.bias = nn.Parameter(torch.zeros(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        padded = [functional.pad(w, [(max(KERNELS) - w.shape[-1]) // 2] * 4) for w in self.sizes]
        return functional.conv2d(x, torch.stack(padded).mean(dim=0), self.bias, padding="same")


class TimesNet(nn.Module):
    periods: Tensor

    def __init__(self, calendar_features: int, periods: list[int]) -> None:
        super().__init__()
        self.register_buffer("periods", torch.tensor(periods))
        self.values = nn.Conv1d(1, WIDTH, 3, padding=1)
        self.extend = zeroed(nn.Linear(PAST_HOURS, FUTURE_HOURS))
        self.calendar = nn.Sequential(nn.Linear(calendar_features, WIDTH), nn.Dropout(DROPOUT))
        self.block = nn.Sequential(_Inception(), nn.GELU(), _Inception())
        self.weigh = nn.Linear(PERIODS, PERIODS)
        self.norm = nn.LayerNorm(WIDTH)
        self.out = zeroed(nn.Linear(WIDTH, 1))

    def forward(self, past: Tensor, calendar: Tensor, leads: Tensor) -> Tensor:
        """`past` is (batch, hours); `calendar` runs on through the future; `leads` start at 1."""
        values = self.values(past[:, None])
        x = (
            torch.cat([values, self.extend(values / PAST_HOURS**0.5)], dim=-1)
            + self.calendar(calendar).mT
        )
        folded = torch.stack([self._by_period(x, period) for period in self.periods.tolist()], -1)
        strength = torch.fft.rfft(past, norm="ortho").abs()[:, PAST_HOURS // self.periods]
        x = x + (folded * self.weigh(strength).softmax(dim=-1)[:, None, None]).sum(dim=-1)
        future: Tensor = self.out(self.norm(x.mT[:, PAST_HOURS:]))[..., 0]
        return future.gather(1, leads.long() - 1)

    def _by_period(self, x: Tensor, period: int) -> Tensor:
        length = x.shape[-1]
        grid = torch.unflatten(functional.pad(x, (0, -length % period)), -1, (-1, period))
        result: Tensor = self.block(grid).flatten(-2)[..., :length]
        return result
