"""An encoder-decoder that attends over time within each place, and across places at each time."""

from dataclasses import astuple

from torch import Tensor, nn

from forecaster.models.neural.layers import Attention, FeedForward, Size, positions


class Block(nn.Module):
    """Works on (batch, places, times, width). A decoder's block also reads the encoder's memory."""

    def __init__(self, width: int, heads: int, dropout: float, decoder: bool) -> None:
        super().__init__()
        self.temporal = Attention(width, heads, dropout)
        self.cross = Attention(width, heads, dropout) if decoder else None
        self.spatial = Attention(width, heads, dropout)
        self.feed_forward = FeedForward(width, dropout)

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        x = self.temporal(x)
        if self.cross:
            x = self.cross(x, memory)
        result: Tensor = self.feed_forward(self.spatial(x.transpose(1, 2)).transpose(1, 2))
        return result


class SpatioTemporal(nn.Module):
    """It has no weights for any one place, so places may come and go between fits."""

    def __init__(self, observed: int, known: int, calendar: tuple[int, ...], size: Size) -> None:
        super().__init__()
        width, blocks, heads, dropout = astuple(size)
        self.embed_observed, self.embed_known = nn.Linear(observed, width), nn.Linear(known, width)
        self.embed_calendar = nn.ModuleList(nn.Embedding(count, width) for count in calendar)
        for parameter in self.embed_calendar.parameters():
            nn.init.normal_(parameter, std=0.2)
        self.embed_parent = nn.Linear(1, width)
        self.encoder = nn.ModuleList(Block(width, heads, dropout, False) for _ in range(blocks))
        self.decoder = nn.ModuleList(Block(width, heads, dropout, True) for _ in range(blocks))
        self.head = nn.Linear(width, 1)

    def forward(self, observed: Tensor, known: Tensor, calendar: Tensor, parent: Tensor) -> Tensor:
        """Forecast (batch, places, horizon), given each place's parent's forecast in that shape."""
        past = observed.shape[2]
        dates = sum(embed(calendar[:, None, :, i]) for i, embed in enumerate(self.embed_calendar))
        steps = self.embed_known(known) + dates
        steps = steps + 0.3 * positions(steps.shape[2], steps.shape[3], steps.device)
        memory = steps[:, :, :past] + self.embed_observed(observed)
        for block in self.encoder:
            memory = block(memory)
        queries = steps[:, :, past:] + self.embed_parent(parent[..., None])
        for block in self.decoder:
            queries = block(queries, memory)
        result: Tensor = self.head(queries)
        return result[..., 0]
