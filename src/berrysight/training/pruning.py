"""A model file pruned to several speed-ups, each ready to fine-tune."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from berrysight.datasets.dataset import Dataset
from berrysight.nets.widths import widths_of
from berrysight.runtime.modelfile import ModelFile
from berrysight.training import plan
from berrysight.training.freeze import freeze_kwconv, settle_norms
from berrysight.training.lamp import Pruner
from berrysight.training.options import TrainOptions
from berrysight.training.packaging import float_model
from berrysight.training.paper_recipe import PAPER_SIZE
from berrysight.training.views import Views
from berrysight.training.weights import build_network, load_network

_BATCHES, _VIEWS = 6, 16  # for KWConv's mean kernels and the norms' statistics


def pruned_models(
    source: ModelFile, dataset: Dataset, options: TrainOptions, speed_ups: Sequence[float]
) -> Iterator[tuple[float, ModelFile]]:
    """In rising order. At 1 nothing is removed, but KWConv is frozen as for the others."""
    network, info = load_network(source), source.info
    photos, rng = plan.divide(dataset, options).train, np.random.default_rng(options.seed)
    views = Views(photos, len(dataset.classes), info.input_size, dataset.flip_idx)
    arch = plan.arch_of(info, options)
    batches = [
        torch.from_numpy(np.stack([views.canvas(arch.view_size, rng)[0] for _ in range(_VIEWS)]))
        for _ in range(_BATCHES)
    ]
    if info.config.get("kwconv"):
        network, info = freeze_kwconv(network, info, batches)
    whole = widths_of(build_network(replace(info, widths={})))
    pruner = Pruner(network, (info.input_size, PAPER_SIZE), arch.int8)
    for speed_up in sorted(speed_ups):
        if speed_up > 1:
            pruner.prune_to(speed_up)
            settle_norms(network, batches)
        widths = {name: w for name, w in widths_of(network).items() if w != whole[name]}
        yield speed_up, float_model(network, replace(info, widths=widths), photos[0])
