"""A Temporal Fusion Transformer (Lim and others, 2021) with one output per lead."""

from dataclasses import astuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecaster.models.neural.layers import GatedResidual, GatedSkip, Size, VariableSelection

EMBEDDING = 8


class RealEmbedding(nn.Module):
    """(..., variables) to (..., variables, EMBEDDING), each variable by its own line."""

    def __init__(self, variables: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.randn(variables, EMBEDDING))
        self.offset = nn.Parameter(torch.randn(variables, EMBEDDING))

    def forward(self, x: Tensor) -> Tensor:
        return x[..., None] * self.slope + self.offset


class InterpretableAttention(nn.Module):
    """Causal attention from the last steps, whose heads share their values and are averaged."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.value = nn.Linear(width, width // heads)
        self.out = nn.Linear(width // heads, width)

    def forward(self, x: Tensor, last: int) -> Tensor:
        query, key = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(x[:, -last:]), self.key(x))
        )
        value = self.value(x)[:, None].expand_as(key)
        steps = torch.arange(x.shape[1], device=x.device)
        mixed = functional.scaled_dot_product_attention(
            query, key, value, steps <= steps[-last:, None]
        )
        result: Tensor = self.out(mixed.mean(dim=1))
        return result


class TemporalFusion(nn.Module):
    def __init__(self, observed: int, known: int, calendar: tuple[int, ...], size: Size) -> None:
        super().__init__()
        width, layers, heads, dropout = astuple(size)
        self.embed_observed, self.embed_known = RealEmbedding(observed), RealEmbedding(known)
        self.embed_calendar = nn.ModuleList(nn.Embedding(count, EMBEDDING) for count in calendar)
        # The total has no static covariates, so its four static contexts are plain parameters.
        self.selection_context = nn.Parameter(torch.zeros(width))
        self.enrichment_context = nn.Parameter(torch.zeros(width))
        self.initial_state = nn.Parameter(torch.zeros(2, layers, 1, width))
        ahead = known + len(calendar)
        self.select_past = VariableSelection(observed + ahead, EMBEDDING, width, dropout)
        self.select_future = VariableSelection(ahead, EMBEDDING, width, dropout)
        self.encoder = nn.LSTM(width, width, layers, batch_first=True)
        self.decoder = nn.LSTM(width, width, layers, batch_first=True)
        self.enrich = GatedResidual(width, width, width, dropout)
        self.attend = InterpretableAttention(width, heads)
        self.mix = GatedResidual(width, width, width, dropout)
        self.gates = nn.ModuleList(GatedSkip(width, width, dropout) for _ in range(3))
        self.head = nn.Linear(width, 1)

    def forward(self, observed: Tensor, known: Tensor, calendar: Tensor) -> Tensor:
        """`observed` is (batch, past, variables); the others run on through the horizon."""
        batch, past, _ = observed.shape
        horizon = known.shape[1] - past
        dates = [embed(calendar[..., i]) for i, embed in enumerate(self.embed_calendar)]
        ahead = torch.cat([self.embed_known(known), torch.stack(dates, dim=-2)], dim=-2)
        behind = torch.cat([self.embed_observed(observed), ahead[:, :past]], dim=-2)
        before = self.select_past(behind, self.selection_context)
        after = self.select_future(ahead[:, past:], self.selection_context)

        state = tuple(self.initial_state.expand(-1, -1, batch, -1).contiguous())
        encoded, state = self.encoder(before, state)
        decoded, _ = self.decoder(after, state)
        local = self.gates[0](torch.cat([encoded, decoded], 1), torch.cat([before, after], 1))
        enriched = self.enrich(local, self.enrichment_context)
        attended = self.gates[1](self.attend(enriched, horizon), enriched[:, past:])
        result: Tensor = self.head(self.gates[2](self.mix(attended), local[:, past:]))
        return result[..., 0]
