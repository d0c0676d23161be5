"""The lite networks' neck: a plain feature pyramid (Lin et al., 2017) that suits INT8."""

from torch import Tensor, nn
from torch.nn import functional as F

from berrysight.nets.blocks.conv import Conv


class TopDown(nn.Module):
    """Only convolutions, ReLU, sums and nearest upsampling, which all stay in integers."""

    def __init__(self, channels: tuple[int, ...], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.channels = widths
        inputs = (*widths[:-1], channels[-1])
        self.laterals = nn.ModuleList(
            Conv(c, w, act=nn.ReLU) for c, w in zip(channels[:-1], widths, strict=False)
        )
        self.handovers = nn.ModuleList(
            Conv(deep, w, act=nn.ReLU) for w, deep in zip(widths, widths[1:], strict=False)
        )
        self.blocks = nn.ModuleList(
            Conv(c, w, 3, act=nn.ReLU) for c, w in zip(inputs, widths, strict=True)
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        levels = [self.blocks[-1](features[-1])]
        for i in reversed(range(len(features) - 1)):
            lateral = self.laterals[i](features[i])
            deep = F.interpolate(self.handovers[i](levels[0]), size=lateral.shape[2:])
            levels.insert(0, self.blocks[i](lateral + deep))
        return levels
