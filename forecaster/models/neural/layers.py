"""Building blocks: attention, gating and variable selection."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Size:
    """`blocks` is also the number of the TFT's LSTM layers."""

    width: int
    blocks: int
    heads: int
    dropout: float


class Attention(nn.Module):
    """Multi-head attention over the second-to-last axis, with a residual and a norm."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        key, value = self.key_value(x if memory is None else memory).chunk(2, dim=-1)
        query, key, value = (
            part.flatten(0, -3).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(x), key, value)
        )
        mixed = functional.scaled_dot_product_attention(query, key, value)
        result: Tensor = self.norm(x + self.out(mixed.transpose(1, 2).reshape(x.shape)))
        return result


class FeedForward(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width), nn.Dropout(dropout)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.norm(x + self.layers(x))
        return result


class GatedSkip(nn.Module):
    """Lets through as much of `x` as it learns to, on top of `skip`."""

    def __init__(self, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 2 * outputs), nn.GLU())
        self.norm = nn.LayerNorm(outputs)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        result: Tensor = self.norm(skip + self.gate(x))
        return result


class GatedResidual(nn.Module):
    """The TFT's gated residual network (Lim and others, 2021)."""

    def __init__(self, inputs: int, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.second = nn.Sequential(nn.ELU(), nn.Linear(width, width))
        self.skip = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)
        self.gate = GatedSkip(width, outputs, dropout)

    def forward(self, x: Tensor, context: Tensor | float = 0.0) -> Tensor:
        result: Tensor = self.gate(self.second(self.first(x) + context), self.skip(x))
        return result


class VariableSelection(nn.Module):
    """Weighs embedded variables (..., variables, embedding) afresh at each time step."""

    def __init__(self, variables: int, embedding: int, width: int, dropout: float) -> None:
        super().__init__()
        self.weigh = GatedResidual(variables * embedding, width, variables, dropout)
        self.transforms = nn.ModuleList(
            GatedResidual(embedding, embedding, embedding, dropout) for _ in range(variables)
        )
        self.widen = nn.Parameter(torch.randn(variables, embedding, width) / math.sqrt(embedding))

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        weights = self.weigh(x.flatten(-2), context).softmax(dim=-1)
        parts = [net(part) for net, part in zip(self.transforms, x.unbind(-2), strict=True)]
        weighted: Tensor = torch.stack(parts, dim=-2) * weights[..., None]
        return weighted.flatten(-2) @ self.widen.flatten(0, 1)


def positions(length: int, width: int, device: torch.device) -> Tensor:
    """(length, width) of sinusoidal position codes."""
    rates = 200 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def zeroed(layer: nn.Linear) -> nn.Linear:
    """As a last layer, it makes a new network forecast no change."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
