"""The hourly paper's hybrid networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from forecaster.models.neural.layers import zeroed

HEAD_WIDTH = 32


class Hybrid(nn.Module):
    """A summary of the past week beside the hour's features, through one dense head."""

    def __init__(self, backbone: nn.Module, width: int, dropout: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Sequential(
            nn.Linear(width, HEAD_WIDTH),
            nn.ReLU(),
            nn.Dropout(dropout),
            zeroed(nn.Linear(HEAD_WIDTH, 1)),
        )

    def forward(self, weeks: Tensor, week_of: Tensor, features: Tensor) -> Tensor:
        """`weeks` is (weeks, hours), and `week_of` says which goes with each row of `features`."""
        summary = self.backbone(weeks)[week_of.long()]
        result: Tensor = self.head(torch.cat([summary, features], dim=-1))[:, 0]
        return result


class Convolutions(nn.Module):
    """Residual blocks of two causal, dilated convolutions. Gives the last hour's channels."""

    def __init__(self, filters: int, kernel: int, blocks: int, dropout: float) -> None:
        super().__init__()
        dilations = [2**block for block in range(blocks)]
        self.reach = 1 + 2 * (kernel - 1) * sum(dilations)
        self.widen = nn.Conv1d(1, filters, 1)

        def convolution(dilation: int) -> list[nn.Module]:
            return [
                nn.Conv1d(filters, filters, kernel, dilation=dilation),
                nn.ReLU(),
                nn.Dropout(dropout),
            ]

        self.blocks = nn.ModuleList(
            nn.Sequential(*convolution(d), *convolution(d)) for d in dilations
        )

    def forward(self, weeks: Tensor) -> Tensor:
        # Only the hours within reach of the last one are computed.
        x: Tensor = self.widen(functional.pad(weeks, (self.reach - weeks.shape[1], 0))[:, None])
        for block in self.blocks:
            change = block(x)
            x = x[..., -change.shape[-1] :] + change
        return x[..., -1]


class Recurrent(nn.Module):
    def __init__(self, units: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(1, units, layers, batch_first=True)
        self.dropout = nn.Dropout(dropout)

    def forward(self, weeks: Tensor) -> Tensor:
        result: Tensor = self.dropout(self.lstm(weeks[..., None])[0][:, -1])
        return result
