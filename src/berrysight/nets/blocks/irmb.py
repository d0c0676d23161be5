"""The inverted residual mobile block (Zhang et al., EMO, 2023), and SGSNet's fusion of it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from berrysight.nets.blocks.conv import Conv, batch_norm


class IRMB(nn.Module):
    """Attention within 7x7 grids that span the map, then a depthwise convolution."""

    def __init__(self, channels: int, head_size: int = 64, window: int = 7) -> None:
        super().__init__()
        self.heads, self.head_size, self.window = channels // head_size, head_size, window
        self.norm = batch_norm(channels)
        self.query, self.key, self.value, self.project = (
            nn.Conv2d(channels, channels, 1, bias=False) for _ in range(4)
        )
        self.local = Conv(channels, channels, 3, groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        n = self.window
        rows, columns = (height + n - 1) // n, (width + n - 1) // n
        padded = F.pad(self.norm(x), (0, columns * n - width, 0, rows * n - height))

        def grids(maps: Tensor) -> Tensor:
            cut = maps.reshape(batch, self.heads, self.head_size, n, rows, n, columns)
            return cut.permute(0, 4, 6, 1, 3, 5, 2).reshape(-1, self.heads, n * n, self.head_size)

        y = F.scaled_dot_product_attention(
            grids(self.query(padded)), grids(self.key(padded)), grids(self.value(padded).relu())
        )
        y = y.reshape(batch, rows, columns, self.heads, n, n, self.head_size)
        y = y.permute(0, 3, 6, 4, 1, 5, 2).reshape(batch, channels, n * rows, n * columns)
        y = y[:, :, :height, :width]
        return x + self.project(y + self.local(y))


class IRMBFusion(nn.Module):
    """SGSNet Eq. 18, read as a learnt per-channel mix of a feature map and its iRMB."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.irmb = IRMB(channels)
        self.plain_share = nn.Parameter(torch.ones(channels))
        self.irmb_share = nn.Parameter(torch.full((channels,), 0.01))

    def forward(self, x: Tensor) -> Tensor:
        return self.plain_share[:, None, None] * x + self.irmb_share[:, None, None] * self.irmb(x)
