"""C2PSA, the global attention block that ends YOLO11's backbone."""

import torch
from torch import Tensor, nn

from berrysight.nets.blocks.conv import Conv


class Attention(nn.Module):
    def __init__(self, channels: int, heads: int = 2, key_size: int = 32) -> None:
        super().__init__()
        self.heads, self.key_size = heads, key_size
        self.query = Conv(channels, heads * key_size, act=nn.Identity)
        self.key = Conv(channels, heads * key_size, act=nn.Identity)
        self.value = Conv(channels, channels, act=nn.Identity)
        self.position = Conv(channels, channels, 3, groups=channels, act=nn.Identity)
        self.project = Conv(channels, channels, act=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        values = self.value(x)
        q, k, v = (
            maps.reshape(maps.shape[0], self.heads, maps.shape[1] // self.heads, -1)
            for maps in (self.query(x), self.key(x), values)
        )
        weights = (q.transpose(2, 3) @ k * self.key_size**-0.5).softmax(-1)
        attended = (v @ weights.transpose(2, 3)).reshape(values.shape)
        return self.project(attended + self.position(values))


class C2PSA(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.kept, self.passed = Conv(channels, half), Conv(channels, half)
        self.attention = Attention(half)
        self.feed_forward = nn.Sequential(
            Conv(half, channels), Conv(channels, half, act=nn.Identity)
        )
        self.merge = Conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        y = self.passed(x)
        y = y + self.attention(y)
        return self.merge(torch.cat([self.kept(x), y + self.feed_forward(y)], 1))
