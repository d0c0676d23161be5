"""Backbones: each gives feature maps at strides 8, 16 and 32."""

from collections.abc import Sequence

import timm
from torch import Tensor, nn

from berrysight.core.errors import UsageError

GROWTHNET = "mobilenetv4_conv_small.e2400_r224_in1k"


class Stages(nn.Module):
    """Runs stages one after another, and gives the output of each."""

    def __init__(self, stages: Sequence[Sequence[nn.Module]], channels: tuple[int, ...]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.channels = channels

    def forward(self, x: Tensor) -> list[Tensor]:
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return features

    def freeze_stem(self) -> None:
        """The first layers see the most pixels and, once trained, have the least to learn."""
        for layer in list(self.stages[0].children())[:2]:
            layer.requires_grad_(False)


def _from_timm(name: str, pretrained: bool) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=pretrained)
    except Exception as error:  # the hub's client raises many kinds
        raise UsageError(
            f"could not get the pretrained backbone {name} ({error}). With no network, start "
            "--from a shipped model, or pass --no-pretrained"
        ) from error


def growthnet(pretrained: bool, levels: int = 3, widened: bool = False) -> Stages:
    """MobileNetV4-Conv-Small without its classifier; `widened` keeps its last 1x1, to 960."""
    net = _from_timm(GROWTHNET, pretrained)
    blocks = list(net.get_submodule("blocks").children())
    stem = [net.get_submodule("conv_stem"), net.get_submodule("bn1")]
    stages = [stem + blocks[:2], blocks[2:3], blocks[3 : 5 if widened else 4]]
    return Stages(stages[:levels], (64, 96, 960 if widened else 128)[:levels])
