"""Structured LAMP pruning (Lee et al., 2021), on Torch-Pruning's groups of tied channels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch_pruning as tp
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from berrysight.core.errors import UsageError
from berrysight.nets.blocks.dysample import DySample
from berrysight.nets.blocks.irmb import IRMBFusion
from berrysight.nets.blocks.psa import Attention
from berrysight.nets.distribution_head import LocationQuality
from berrysight.nets.network import Network
from berrysight.nets.widths import CONVS

_STEP, _INT8_STEP = 8, 16  # channels: kernels work in such blocks, so other widths save no time
_FEWEST = 16
# These cut channels into heads or groups by position, so their own widths must stay.
_RIGID = (Attention, DySample, IRMBFusion, LocationQuality)


class _Maps(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.network.maps(images)


@dataclass
class _Tied:
    """Channels that can only go together, named by one layer that gives them."""

    layer: nn.Module
    left: list[int]  # their first positions


class Pruner:
    """Removes the lowest-scoring channels of a network, in place, a block at a time.

    A second look stays whole: it is small, and the keypoints' precision rests on it.
    """

    def __init__(self, network: Network, sizes: tuple[int, ...], lite: bool = False) -> None:
        """A speed-up holds on a square picture of each of `sizes`."""
        self._model, self._sizes = _Maps(network.eval().requires_grad_()), sizes
        self._before = [self._flops(size) for size in sizes]
        loose = [
            (parameter, 0)
            for layer in network.modules()
            if not isinstance(layer, (*CONVS, nn.Linear, nn.BatchNorm2d, nn.GroupNorm))
            for parameter in layer.parameters(recurse=False)
        ]
        self._graph = tp.DependencyGraph().build_dependency(
            self._model, _blank(128), unwrapped_parameters=loose
        )
        _keep_channels_in_place(self._graph)
        rigid = [m for m in network.modules() if isinstance(m, _RIGID)] + [network.blocks]
        self._rigid = {layer for block in rigid for layer in block.modules()}
        heads = network.head.modules()
        self._outputs = {m for m in heads if isinstance(m, nn.Conv2d) and m.bias is not None}
        groups = filter(self._is_free, self._graph.get_all_groups(root_module_types=list(CONVS)))
        blocks = [block for group in groups for block in _blocks(group, lite)]
        self._queue = iter(sorted(blocks, key=lambda block: block[0]))

    def _flops(self, size: int) -> int:
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            self._model(_blank(size))
        return counter.get_total_flops()

    def _is_free(self, group: Any) -> bool:
        """An output layer may lose inputs; a rigid block may lose nothing."""
        for dependency, _ in group:
            layer = dependency.target.module
            narrows = self._graph.is_out_channel_pruning_fn(dependency.handler)
            if layer in self._rigid or (narrows and layer in self._outputs):
                return False
        return True

    def prune_to(self, speed_up: float) -> None:
        """Goes on until there are `speed_up` times fewer operations than at the start."""
        for size, before in zip(self._sizes, self._before, strict=True):
            while (reached := before / self._flops(size)) < speed_up:
                for _ in range(4 if reached < 0.93 * speed_up else 1):
                    if not (block := next(self._queue, None)):
                        raise UsageError(f"this network can be pruned {reached:.2f}x at most")
                    self._remove(*block[1:])

    def _remove(self, tied: _Tied, channels: list[int]) -> None:
        handler = self._graph.get_pruner_of_module(tied.layer).prune_out_channels
        positions = [tied.left.index(channel) for channel in channels]
        self._graph.get_pruning_group(tied.layer, handler, positions).prune()
        tied.left = [channel for channel in tied.left if channel not in channels]


def _blank(size: int) -> Tensor:
    return torch.zeros(1, size, size, 3, dtype=torch.uint8)


def _keep_channels_in_place(graph: Any) -> None:
    """Outside the rigid blocks only concatenation moves a channel. Torch-Pruning guesses that
    every reshape does, and on these networks its guesses multiply without end."""
    kinds = tp.ops.OPTYPE
    for node in graph.module2node.values():
        if node.type in (kinds.RESHAPE, kinds.EXPAND, kinds.SLICE):
            node.type = kinds.ELEMENTWISE
        for dependency in node.dependencies:
            dependency.index_mapping = [None, None]


def _blocks(group: Any, lite: bool) -> Iterator[tuple[float, _Tied, list[int]]]:
    """The group's channels in blocks, weakest first, each with its highest LAMP score.

    A group's stronger half goes last of all, or LAMP would level every layer to one width. In a
    lite network, the channels that blocks add to go after those inside blocks, since every later
    pretrained layer depends on them.
    """
    magnitudes = (
        tp.importance.GroupMagnitudeImportance(p=2, normalizer=None)(group).double().numpy()
    )
    layers = [dependency.target.module for dependency, _ in group]
    # Under group norm, each group must lose as many channels as every other.
    parts = max([m.num_groups for m in layers if isinstance(m, nn.GroupNorm)], default=1)
    by_part = magnitudes.reshape(parts, -1)
    order = (by_part.argsort(1) + np.arange(parts)[:, None] * by_part.shape[1]).T.ravel()
    scores = magnitudes[order] / (magnitudes[order][::-1].cumsum()[::-1] + 1e-30)
    tied, step = _Tied(layers[0], list(range(len(order)))), _INT8_STEP if lite else _STEP
    shared = lite and len({m for m in layers if isinstance(m, nn.Conv2d) and m.groups == 1}) > 2
    step = max(step, parts)
    for end in range(step, len(order) - max(_FEWEST, 2 * parts) + 1, step):
        score = float(scores[:end].max()) + 2 * (2 * end > len(order)) + shared
        yield score, tied, order[end - step : end].tolist()
