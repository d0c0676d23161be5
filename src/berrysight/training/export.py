"""A network as ONNX graphs, and as an engine that runs the network itself."""

import copy
import io
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from berrysight.nets.blocks.conv import fuse
from berrysight.nets.network import Network
from berrysight.runtime.engines import Engine
from berrysight.runtime.modelfile import CROP_GRAPH, GRAPH, ModelInfo

OPSET = 17


class _FirstLook(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        decoded = self.network.head.decode(self.network.maps(image))
        return tuple(part for part in decoded if part is not None)


def torch_engines(network: Network) -> dict[str, Engine]:
    """Stand-ins for the exported graphs, by part name, from a network in evaluation mode."""
    device = next(network.parameters()).device

    def engine(module: nn.Module) -> Engine:
        @torch.no_grad()
        def run(pixels: np.ndarray) -> list[np.ndarray]:
            return [out.cpu().numpy() for out in module(torch.tensor(pixels, device=device))]

        return run

    modules = {GRAPH: _FirstLook(network), CROP_GRAPH: network.second_look}
    return {name: engine(module) for name, module in modules.items() if module}


def float_graphs(network: Network, info: ModelInfo) -> dict[str, bytes]:
    network = copy.deepcopy(network).cpu()
    fuse(network)
    outputs = ["boxes", "scores", "keypoints"][: 3 if info.keypoints else 2]
    axes = {"image": {1: "height", 2: "width"}}
    axes |= {name: {3 if name == "keypoints" else 2: "candidates"} for name in outputs}
    graphs = {GRAPH: _trace(_FirstLook(network), (100, 140), outputs, axes)}
    if network.second_look:
        size = (info.crop_size, info.crop_size)
        graphs[CROP_GRAPH] = _trace(network.second_look, size, ["presence", "keypoints"], {})
    return graphs


def _trace(
    module: nn.Module, size: tuple[int, int], outputs: list[str], axes: dict[str, dict[int, str]]
) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes one second where its successor takes
        # thirty, and records no source paths. What it traced is checked against the network.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (torch.zeros(1, *size, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return file.getvalue()
