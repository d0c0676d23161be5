"""The path-aggregation neck (Liu et al., 2018) that YOLOv9 and YOLO11 fill with their blocks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class PathAggregation(nn.Module):
    """Each sequence is in the order that data passes: down from P5 to P3, then up again."""

    def __init__(
        self,
        ups: Sequence[nn.Module],
        top_down: Sequence[nn.Module],
        downs: Sequence[nn.Module],
        bottom_up: Sequence[nn.Module],
        channels: tuple[int, ...],
    ) -> None:
        super().__init__()
        self.ups, self.top_down = nn.ModuleList(ups), nn.ModuleList(top_down)
        self.downs, self.bottom_up = nn.ModuleList(downs), nn.ModuleList(bottom_up)
        self.channels = channels

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        b3, b4, b5 = features
        middle = self.top_down[0](torch.cat([self.ups[0](b5), b4], 1))
        p3 = self.top_down[1](torch.cat([self.ups[1](middle), b3], 1))
        p4 = self.bottom_up[0](torch.cat([self.downs[0](p3), middle], 1))
        p5 = self.bottom_up[1](torch.cat([self.downs[1](p4), b5], 1))
        return [p3, p4, p5]
