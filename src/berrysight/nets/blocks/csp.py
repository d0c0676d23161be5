"""Cross-stage partial blocks (Wang et al., CSPNet, 2020) in their YOLO11 forms."""

import torch
from torch import Tensor, nn

from berrysight.nets.blocks.conv import Conv, ConvMaker, conv3


class Bottleneck(nn.Module):
    def __init__(self, channels: int, hidden: int, first: ConvMaker, second: ConvMaker) -> None:
        super().__init__()
        self.first, self.second = first(channels, hidden, 1), second(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


class C3(nn.Module):
    def __init__(
        self, channels: int, depth: int, first: ConvMaker = conv3, second: ConvMaker = conv3
    ) -> None:
        super().__init__()
        half = channels // 2
        bottlenecks = (Bottleneck(half, half, first, second) for _ in range(depth))
        self.main = nn.Sequential(Conv(channels, half), *bottlenecks)
        self.bypass = Conv(channels, half)
        self.merge = Conv(2 * half, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.main(x), self.bypass(x)], 1))


class SplitChain(nn.Module):
    """Splits in two, passes one half down a chain of steps, and merges every stop on the way."""

    def __init__(self, c_in: int, c_out: int, width: int, steps: list[nn.Module]) -> None:
        super().__init__()
        # Two convolutions equal one that is cut in half, and each can be pruned on its own.
        self.kept, self.passed = Conv(c_in, width), Conv(c_in, width)
        self.steps = nn.ModuleList(steps)
        self.merge = Conv((2 + len(steps)) * width, c_out)

    def forward(self, x: Tensor) -> Tensor:
        stops = [self.kept(x), self.passed(x)]
        for step in self.steps:
            stops.append(step(stops[-1]))
        return self.merge(torch.cat(stops, 1))


def c3k2(
    c_in: int,
    c_out: int,
    deep: bool = False,
    expansion: float = 0.5,
    first: ConvMaker = conv3,
    second: ConvMaker = conv3,
) -> SplitChain:
    width = int(c_out * expansion)
    step = C3(width, 2, first, second) if deep else Bottleneck(width, width // 2, first, second)
    return SplitChain(c_in, c_out, width, [step])


class PoolPyramid(nn.Module):
    """SPPF in YOLO11 and SPPELAN in YOLOv9: three chained max-pools, concatenated."""

    def __init__(self, c_in: int, c_out: int = 256, hidden: int = 128) -> None:
        super().__init__()
        self.reduce, self.merge = Conv(c_in, hidden), Conv(4 * hidden, c_out)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.reduce(x)]
        for _ in range(3):
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, 1, 2))
        return self.merge(torch.cat(pooled, 1))
