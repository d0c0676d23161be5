"""Convolution with its norm and activation, and RepConv (Ding et al., RepVGG, 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

# Builds a 3x3 convolution from input channels, output channels and stride.
ConvMaker = Callable[[int, int, int], nn.Module]


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


def group_norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(16, channels)


class Conv(nn.Module):
    def __init__(
        self,
        c_in: int,
        c_out: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        act: type[nn.Module] = nn.SiLU,
        norm: Callable[[int], nn.Module] = batch_norm,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(c_in, c_out, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.norm = norm(c_out)
        self.act = act()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.norm(self.conv(x)))

    def fuse(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


def conv3(c_in: int, c_out: int, stride: int = 1) -> nn.Module:
    return Conv(c_in, c_out, 3, stride)


class RepConv(nn.Module):
    """Parallel 3x3 and 1x1 branches, which fold exactly into one 3x3."""

    def __init__(self, c_in: int, c_out: int, stride: int = 1) -> None:
        super().__init__()
        self.wide = Conv(c_in, c_out, 3, stride, act=nn.Identity)
        self.point: Conv | None = Conv(c_in, c_out, 1, stride, act=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        y = self.wide(x)
        return nn.functional.silu(y if self.point is None else y + self.point(x))

    @torch.no_grad()
    def fuse(self) -> None:
        if self.point is not None:
            self.wide.fuse()
            self.point.fuse()
            wide, point = self.wide.conv, self.point.conv
            assert wide.bias is not None and point.bias is not None
            wide.weight[:, :, 1:2, 1:2] += point.weight
            wide.bias += point.bias
            self.point = None


def fuse(network: nn.Module) -> None:
    """Folds batch norms and parallel branches into their convolutions, in place."""
    for module in list(network.eval().modules()):
        if isinstance(module, Conv | RepConv):
            module.fuse()
