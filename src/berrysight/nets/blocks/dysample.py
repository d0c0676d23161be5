"""DySample, lp style (Liu et al., Learning to Upsample by Learning to Sample, 2023)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class DySample(nn.Module):
    """Doubles height and width by sampling at learnt offsets. With none it is bilinear."""

    def __init__(self, channels: int, groups: int = 4) -> None:
        super().__init__()
        self.groups = groups
        self.offsets = nn.Conv2d(channels, groups * 2 * 4, 1)
        nn.init.normal_(self.offsets.weight, std=0.001)
        nn.init.zeros_(self.offsets.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        offsets = F.pixel_shuffle(self.offsets(x).float(), 2) * 0.25
        offsets = offsets.reshape(batch * self.groups, 2, 2 * height, 2 * width)
        # Sub-pixel centres lie a quarter of an input pixel either side of their parent's.
        xs = torch.arange(2 * width, device=x.device) / 2 + 0.25 + offsets[:, 0]
        ys = torch.arange(2 * height, device=x.device)[:, None] / 2 + 0.25 + offsets[:, 1]
        grid = torch.stack([2 * xs / width - 1, 2 * ys / height - 1], -1)
        grouped = x.float().reshape(batch * self.groups, channels // self.groups, height, width)
        sampled = F.grid_sample(grouped, grid, padding_mode="border", align_corners=False)
        return sampled.reshape(batch, channels, 2 * height, 2 * width).to(x.dtype)
