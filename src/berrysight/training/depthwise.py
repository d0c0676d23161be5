"""Faster gradients for depthwise convolutions on a CPU.

oneDNN has fast kernels for the weight gradient only up to 3x3, and for a strided input gradient
only in float32. Its fallbacks took a third of a MobileNetV4 training step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = ctx.saved_tensors
        kernel = weight.shape[-1]

        def gradient(which: int, grad: Tensor, x: Tensor, weight: Tensor, padding: int) -> Tensor:
            geometry = ([ctx.stride] * 2, [padding] * 2, [1, 1], False, [0, 0], len(weight))
            wanted = [which == 0, which == 1, False]
            return torch.ops.aten.convolution_backward(grad, x, weight, None, *geometry, wanted)[
                which
            ]

        dtype = x.dtype if ctx.stride == 1 else torch.float32
        to_input = gradient(0, grad.to(dtype), x.to(dtype), weight.to(dtype), kernel // 2)
        if kernel == 3:
            return to_input.to(x.dtype), gradient(1, grad, x, weight, 1), None
        # A 5x5 kernel is four overlapping 3x3 corners, each of which sees a shifted input.
        to_weight, corner = torch.empty_like(weight), weight[:, :, :3, :3].contiguous()
        for top in (0, 2):
            for left in (0, 2):
                shifted = F.pad(x, (2 - left, left, 2 - top, top))
                to_weight[:, :, top : top + 3, left : left + 3] = gradient(
                    1, grad, shifted, corner, 0
                )
        return to_input.to(x.dtype), to_weight, None


class _DepthwiseConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        return _Depthwise.apply(input, self.weight.to(input.dtype), self.stride[0])


def speed_up_depthwise(network: nn.Module) -> None:
    """Changes how gradients are computed, in place, and nothing else."""
    for m in network.modules():
        if type(m) is nn.Conv2d and m.groups == m.in_channels == m.out_channels and m.bias is None:
            shape = (m.kernel_size, m.padding, m.stride[0] * m.stride[1], m.dilation)
            if shape in [((k, k), (k // 2,) * 2, s, (1, 1)) for k, s in ((5, 1), (5, 4), (3, 4))]:
                m.__class__ = _DepthwiseConv
