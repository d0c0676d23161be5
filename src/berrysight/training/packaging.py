"""From a trained network to a checked model file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from berrysight.core.errors import BerrysightError
from berrysight.datasets.classes import ClassMap
from berrysight.datasets.dataset import Sample
from berrysight.evaluation.scores import evaluate
from berrysight.media.photos import load_photo
from berrysight.media.resize import fit, warp
from berrysight.nets.network import Network
from berrysight.runtime.crops import crop_matrix
from berrysight.runtime.detector import Detector, pad_to_step
from berrysight.runtime.engines import open_engine
from berrysight.runtime.modelfile import CROP_GRAPH, GRAPH, WEIGHTS, ModelFile, ModelInfo
from berrysight.training.export import float_graphs, torch_engines
from berrysight.training.quantise import quantise
from berrysight.training.weights import load_network, pack_weights

MAX_INT8_MAP_LOSS = 0.01
MAX_INT8_BEND_LOSS_DEG = 0.15
_CALIBRATION_PHOTOS = 48


class Int8LossError(BerrysightError):
    """INT8 would cost more accuracy than is allowed."""


def float_model(network: Network, info: ModelInfo, sample: Sample) -> ModelFile:
    """Graphs made from the stored weights, and checked against those weights on `sample`."""
    file = ModelFile(replace(info, precision="fp32"), {WEIGHTS: pack_weights(network)})
    stored = load_network(file)
    file.parts.update(float_graphs(stored, info))
    for name, reference in torch_engines(stored).items():
        pixels = _inputs([sample], info)[name][0]
        outputs = zip(open_engine(file.parts[name])(pixels), reference(pixels), strict=True)
        # Near-ties inside a network can fall either way, so a stray value is let through.
        if not all(np.isclose(a, b, rtol=0.01, atol=0.02).mean() > 0.999 for a, b in outputs):
            raise BerrysightError("the exported graph does not agree with the trained network")
    return file


def int8_model(
    file: ModelFile, samples: Sequence[Sample], labels: Sequence[str], class_map: ClassMap
) -> ModelFile:
    """Calibrated on the last of `samples`, and scored against the float model on all of them."""
    inputs = _inputs(samples[-_CALIBRATION_PHOTOS:], file.info)
    graphs = {name: quantise(file.parts[name], pictures) for name, pictures in inputs.items()}
    int8 = ModelFile(replace(file.info, precision="int8"), file.parts | graphs)
    before, after = (
        evaluate(Detector.open(model), samples, labels, class_map).summary()
        for model in (file, int8)
    )
    cost = {"map50": (before["map50"] or 0) - (after["map50"] or 0)}
    if before.get("bend_mae_deg") is not None:
        cost["bend_mae_deg"] = (after["bend_mae_deg"] or 180) - before["bend_mae_deg"]
    for key, limit in (("map50", MAX_INT8_MAP_LOSS), ("bend_mae_deg", MAX_INT8_BEND_LOSS_DEG)):
        if cost.get(key, 0) > limit:
            raise Int8LossError(f"INT8 costs {cost[key]:.3f} in {key}, above the limit of {limit}")
    provenance = int8.info.provenance | {"int8_cost": {k: round(v, 4) for k, v in cost.items()}}
    return replace(int8, info=replace(int8.info, provenance=provenance))


def _inputs(samples: Sequence[Sample], info: ModelInfo) -> dict[str, list[np.ndarray]]:
    """What each graph is fed for these photos."""
    inputs: dict[str, list[np.ndarray]] = {GRAPH: [], CROP_GRAPH: []}
    for sample in samples:
        rgb = load_photo(sample.path, info.input_size * 2).rgb
        inputs[GRAPH].append(pad_to_step(fit(rgb, info.input_size))[None])
        if size := info.crop_size:
            labels = sample.labels.scaled(rgb.shape[1] / sample.width, rgb.shape[0] / sample.height)
            middle = np.array([[0.5, 0.3], [0.5, 0.7]]) * rgb.shape[1::-1]
            points = labels.keypoints[0, :, :2] if len(labels) else middle
            inputs[CROP_GRAPH].append(warp(rgb, crop_matrix(points, size), (size, size))[None])
    return {name: pictures for name, pictures in inputs.items() if pictures}
