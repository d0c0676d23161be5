"""Rounds a graph's convolution weights so that their errors cancel (Frantar et al., GPTQ, 2022).

Plain rounding to 7 bits cost the stage model over 0.01 mAP50. Here each weight's error is passed on
to the weights not yet rounded, and finally to the bias, by how their inputs move together.
"""

from collections.abc import Collection, Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from berrysight.runtime.engines import import_onnxruntime

LEVELS = 64  # either side of zero, which is ONNX Runtime's grid under `reduce_range`
_PATCHES = 200  # a picture and layer
_DAMPING = 0.02


def round_weights(
    model: onnx.ModelProto, names: Collection[str], pictures: Sequence[np.ndarray]
) -> None:
    """Moves the named convolutions' weights onto their INT8 grid, in place and still as floats."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    convs = [
        node
        for node in model.graph.node
        if node.op_type == "Conv"
        and node.name in names
        and len(stored.keys() & node.input[1:]) == 2
    ]
    shapes = [tuple(stored[node.input[1]].dims) for node in convs]
    for node, patches in zip(convs, _input_patches(model, convs, shapes, pictures), strict=True):
        weight, bias = (numpy_helper.to_array(stored[name]) for name in node.input[1:])
        groups = patches.shape[1] // weight[0].size
        rows = weight.reshape(groups, len(weight) // groups, -1).astype(float)
        inputs = patches.reshape(len(patches), groups, -1).transpose(1, 0, 2).astype(np.float32)
        means = inputs.mean(1, keepdims=True)
        rounded = _round(rows, (inputs - means).transpose(0, 2, 1) @ (inputs - means))
        corrected = bias + ((rows - rounded) * means).sum(2).ravel()
        for name, values in zip(
            node.input[1:], (rounded.reshape(weight.shape), corrected), strict=True
        ):
            stored[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))


def _input_patches(
    model: onnx.ModelProto,
    convs: Sequence[onnx.NodeProto],
    shapes: Sequence[tuple[int, ...]],
    pictures: Sequence[np.ndarray],
) -> list[np.ndarray]:
    """For each convolution, a sample of what its kernel sees, as (patches, channels x taps)."""
    tapped = onnx.ModelProto()
    tapped.CopyFrom(model)
    wanted = list(dict.fromkeys(node.input[0] for node in convs))
    tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
    session = import_onnxruntime().InferenceSession(
        tapped.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    rng = np.random.default_rng(0)
    samples: list[list[np.ndarray]] = [[] for _ in convs]
    for picture in pictures:
        maps = dict(zip(wanted, session.run(wanted, {"image": picture}), strict=True))
        for node, shape, kept in zip(convs, shapes, samples, strict=True):
            padded = np.pad(maps[node.input[0]][0], [(0, 0), *((k // 2,) * 2 for k in shape[2:])])
            windows = sliding_window_view(padded, shape[2:], tuple(range(1, padded.ndim)))
            spots = [rng.integers(n, size=_PATCHES) for n in windows.shape[1 : padded.ndim]]
            kept.append(
                np.moveaxis(windows, 0, len(spots))[tuple(spots)]
                .reshape(_PATCHES, -1)
                .clip(-6e4, 6e4)
                .astype(np.float16)
            )
    return [np.vstack(kept) for kept in samples]


def _round(rows: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Takes (groups, outputs, inputs) weights and the (groups, inputs, inputs) covariance."""
    size = rows.shape[2]
    damping = _DAMPING * np.einsum("gii->g", covariance) / size + 1e-6
    inverse = np.linalg.inv(covariance.astype(float) + damping[:, None, None] * np.eye(size))
    passed_on = np.linalg.cholesky(inverse)
    steps = np.maximum(np.abs(rows).max(2), 1e-12) / LEVELS
    largest, left = np.abs(rows).argmax(2), rows.copy()
    for i in range(size):
        grid = (left[..., i] / steps).round().clip(-LEVELS, LEVELS) * steps
        grid = np.where(largest == i, rows[..., i], grid)  # it fixes the grid, so it must stay
        error = (left[..., i] - grid) / passed_on[:, i, i, None]
        left[..., i:] -= error[..., None] * passed_on[:, None, i:, i]
    return left
