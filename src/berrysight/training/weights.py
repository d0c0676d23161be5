"""A network's weights into a model file, and back out of one."""

from dataclasses import replace

import safetensors.torch
import torch

from berrysight.core.names import name_key
from berrysight.nets.archs import find_arch
from berrysight.nets.lite import LiteConfig
from berrysight.nets.network import Network
from berrysight.nets.widths import narrow
from berrysight.runtime.modelfile import WEIGHTS, ModelFile, ModelInfo

_FP16_MAX = 65504


def pack_weights(network: Network) -> bytes:
    """Unfused, in FP16. Batch-norm variances stay FP32, since they outrun FP16's range."""
    tensors = {}
    for name, tensor in network.state_dict().items():
        halve = tensor.is_floating_point() and not name.endswith("running_var")
        stored = tensor.clamp(-_FP16_MAX, _FP16_MAX).half() if halve else tensor.clone()
        tensors[name] = stored.cpu().contiguous()
    return safetensors.torch.save(tensors)


def build_network(info: ModelInfo, pretrained: bool = False) -> Network:
    config = find_arch(info.arch, info.config).config
    network = config.build(len(info.classes), len(info.keypoints), pretrained)
    # Class layers are never pruned, and may have changed size since, with the list of classes.
    outputs = {layer: layer.out_channels for layer, _ in network.head.class_layers()}
    kept = {
        name: [c_in, outputs.get(network.get_submodule(name), c_out), groups]  # type: ignore[call-overload]
        for name, (c_in, c_out, groups) in info.widths.items()
    }
    narrow(network, kept)
    return network


def load_network(file: ModelFile) -> Network:
    """The network of a model file that was opened with its weights. Nothing is downloaded."""
    network = build_network(file.info)
    network.load_state_dict(safetensors.torch.load(file.parts[WEIGHTS]))
    return network.eval()


@torch.no_grad()
def copy_what_fits(network: Network, source: Network) -> None:
    stored = source.state_dict()
    for name, tensor in network.state_dict().items():
        if name in stored and stored[name].shape == tensor.shape:
            tensor.copy_(stored[name])


def can_regrow(info: ModelInfo) -> bool:
    """Only where no layers are concatenated, since new channels would shift the old."""
    config = find_arch(info.arch, info.config).config
    return isinstance(config, LiteConfig) and not config.backbone


@torch.no_grad()
def regrown(pruned: ModelFile) -> Network:
    """At its whole widths again. No old channel reads the new, so it gives the same answers."""
    network = build_network(replace(pruned.info, widths={}))
    tensors = network.state_dict()
    for name, kept in load_network(pruned).state_dict().items():
        if kept.ndim > 1:
            tensors[name][: len(kept)] = 0
        tensors[name][tuple(map(slice, kept.shape))] = kept
    return network.eval()


@torch.no_grad()
def inherit(network: Network, info: ModelInfo, parent: ModelFile) -> None:
    """Copies what fits from `parent`. Classes of the same name keep what they learnt."""
    classes = info.classes
    old = load_network(parent) if info.widths == parent.info.widths else regrown(parent)
    copy_what_fits(network, old)
    known = {name_key(name): i for i, name in enumerate(parent.info.classes)}
    layers = zip(network.head.class_layers(), old.head.class_layers(), strict=True)
    for (layer, first), (old_layer, _) in layers:
        for new, was in zip(layer.parameters(), old_layer.parameters(), strict=True):
            end, old_end = first + len(classes), first + len(known)
            new[:first] = was[:first]
            if len(new) - end == len(was) - old_end:
                new[end:] = was[old_end:]
            for i, name in enumerate(classes):  # a new class starts as the mean of the old ones
                j = known.get(name_key(name))
                new[first + i] = was[first:old_end].mean(0) if j is None else was[first + j]
