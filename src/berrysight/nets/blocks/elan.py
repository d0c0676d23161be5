"""GELAN's blocks (Wang et al., YOLOv9, 2024)."""

from torch import Tensor, nn

from berrysight.nets.blocks.conv import Conv, RepConv, conv3
from berrysight.nets.blocks.csp import C3, SplitChain


def rep_ncsp_elan4(c_in: int, c_out: int) -> SplitChain:
    half = c_out // 2
    steps = (nn.Sequential(C3(half, 3, first=RepConv), conv3(half, half)) for _ in range(2))
    return SplitChain(c_in, c_out, half, list(steps))


def elan1(c_in: int, c_out: int) -> SplitChain:
    half = c_out // 2
    return SplitChain(c_in, c_out, half, [conv3(half, half), conv3(half, half)])


class AConv(nn.Module):
    """A 2x2 average, then a stride-2 convolution."""

    def __init__(self, c_in: int, c_out: int) -> None:
        super().__init__()
        self.conv = Conv(c_in, c_out, 3, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(nn.functional.avg_pool2d(x, 2, 1))
