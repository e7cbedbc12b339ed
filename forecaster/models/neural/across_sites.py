"""H2SDF's second layer: one Transformer encoder across the sites, with a head for each."""

import torch
from torch import Tensor, nn

from forecaster.models.neural.layers import Attention, FeedForward

WIDTH, HEADS, DROPOUT = 32, 4, 0.1


class AcrossSites(nn.Module):
    def __init__(self, sites: int, features: int) -> None:
        super().__init__()
        self.embed = nn.Linear(features + 1, WIDTH)
        self.site = nn.Parameter(torch.randn(sites, WIDTH) / 2)
        self.encoder = nn.Sequential(Attention(WIDTH, HEADS, DROPOUT), FeedForward(WIDTH, DROPOUT))
        self.shared_head = nn.Parameter(torch.zeros(WIDTH))
        self.own_heads = nn.Parameter(torch.zeros(sites, WIDTH))

    def forward(self, features: Tensor, total: Tensor) -> Tensor:
        """(batch, sites) from `features` (batch, sites, any) and the `total`'s forecast."""
        total = total[:, None].expand(features.shape[:2])
        x = self.embed(torch.cat([features, total[..., None]], dim=-1)) + self.site
        heads = (self.shared_head + self.own_heads) / WIDTH**0.5
        result: Tensor = total + (self.encoder(x) * heads).sum(dim=-1)
        return result
