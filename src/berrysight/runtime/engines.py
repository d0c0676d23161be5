"""Runs an ONNX graph on OpenVINO or ONNX Runtime, with their telemetry kept out."""

import hashlib
import io
import os
import platform
import sys
import threading
from collections import Counter
from collections.abc import Callable
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from berrysight.core.errors import UsageError
from berrysight.runtime import builds

# Takes uint8 pixels of (1, height, width, 3), and gives the graph's outputs in order.
Engine = Callable[[np.ndarray], list[np.ndarray]]

DEVICES = ("auto", "openvino", "cpu", "cuda", "tensorrt")
_FIXED_SHAPES, _CALLS_TO_EARN_A_SHAPE = 7, 300
# Below this, on cores as wide as those with BF16, sharing an INT8 layer costs more than it saves.
_ONE_THREAD_PIXELS = 200 * 200
_ONE_THREAD = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
# Left alone, OpenVINO decodes in 16 bits where it can, which moves boxes by pixels.
_OPTIONS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
_CPU_TRAITS = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES", "INFERENCE_NUM_THREADS")
_PROVIDERS = {
    "cpu": ["CPUExecutionProvider"],
    "cuda": ["CUDAExecutionProvider"],
    "tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],  # which runs what is left
}


def open_engine(graph: bytes, device: str = "auto", precision: str = "fp32") -> Engine:
    """A device that is absent is an error: there is no silent fall back."""
    if device not in DEVICES:
        raise UsageError(f"unknown device {device!r}: choose from {', '.join(DEVICES)}")
    if device == "auto":
        on_x86 = platform.machine().lower() in ("x86_64", "amd64")
        device = "openvino" if on_x86 or not find_spec("onnxruntime") else "cpu"
    if device == "openvino":
        wide = "BF16" in openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        return _OpenVino(graph, _ONE_THREAD_PIXELS * (wide and precision.startswith("int8")))
    return _onnx_runtime(graph, device, precision)


@cache
def openvino_core() -> Any:
    # Importing OpenVINO also imports its converter, which reports the import over the network.
    # A None entry makes that one import fail, which OpenVINO allows for.
    converter = "openvino.tools.ovc"
    blocked = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[converter]
    return openvino.Core()


def use_one_core() -> None:
    """For a process that has a core of its own among others like it."""
    openvino_core().set_property("CPU", _ONE_THREAD)


class _OpenVino:
    """A fixed picture shape runs a fifth faster, but takes as long as 100 calls to compile.

    So the first shapes get their own, and later ones share a free-shape build until they earn it.
    """

    def __init__(self, graph: bytes, one_thread_pixels: int) -> None:
        self._graph, self._one_thread_pixels = graph, one_thread_pixels
        core = openvino_core()
        self._maker = (
            hashlib.sha256(graph).digest(),
            core.get_versions("CPU")["CPU"].build_number,
            platform.node(),  # machines with different CPUs may share a home folder
            [core.get_property("CPU", key) for key in _CPU_TRAITS],
        )
        self._fixed: dict[tuple[int, ...], Any] = {}
        self._waiting: Counter[tuple[int, ...]] = Counter()
        self._lock = threading.Lock()
        try:
            self._model = core.read_model(graph)
        except RuntimeError as error:
            raise UsageError("the model's graph is damaged: OpenVINO cannot read it") from error

    @cached_property
    def _free(self) -> Any:
        return self._build(None)

    def _request(self, shape: tuple[int, ...]) -> Any:
        if shape not in self._fixed:
            self._waiting[shape] += 1
            if len(self._fixed) == _FIXED_SHAPES:
                if self._waiting[shape] < _CALLS_TO_EARN_A_SHAPE:
                    return self._free
                del self._fixed[next(iter(self._fixed))]
            self._fixed[shape], self._waiting[shape] = self._build(shape), 0
        return self._fixed[shape]

    def _build(self, shape: tuple[int, ...] | None) -> Any:
        small = shape and shape[1] * shape[2] < self._one_thread_pixels
        core, options = openvino_core(), _OPTIONS | (_ONE_THREAD if small else {})
        path = builds.build_path(self._maker, shape, options)
        if kept := builds.recall(path):
            return core.import_model(io.BytesIO(kept), "CPU", options).create_infer_request()
        model = self._model.clone()
        if shape:
            model.reshape(list(shape))
        compiled = core.compile_model(model, "CPU", options)
        compiled.export_model(build := io.BytesIO())
        builds.keep(path, build.getvalue())
        return compiled.create_infer_request()

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            return list(self._request(pixels.shape).infer(pixels, share_inputs=True).values())


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError:
        raise UsageError("this needs ONNX Runtime: pip install onnxruntime") from None
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _onnx_runtime(graph: bytes, device: str, precision: str) -> Engine:
    runtime, providers = import_onnxruntime(), list[Any](_PROVIDERS[device])
    wanted = providers[0]
    absent = UsageError(f"device {device} is absent: ONNX Runtime has no working {wanted} here")
    if wanted not in runtime.get_available_providers():
        raise absent
    if device == "tensorrt":
        providers[0] = (wanted, _tensorrt_options(graph, precision, runtime.__version__))
    session = runtime.InferenceSession(graph, providers=providers)
    session.disable_fallback()
    if wanted not in session.get_providers():  # it was built in, but its libraries did not load
        raise absent
    return lambda pixels: session.run(None, {"image": pixels})


def _tensorrt_options(graph: bytes, precision: str, version: str) -> dict[str, object]:
    if precision == "int8":
        raise UsageError(
            "TensorRT cannot read INT8 that was made for a CPU: make a model for it with "
            "`berrysight export`, and --precision fp16 or int8-tensorrt"
        )
    # ONNX Runtime would reuse an engine for other weights, so each graph gets a folder of its own.
    key = f"{hashlib.sha256(graph).hexdigest()[:24]}-{version}"
    folder = user_cache_path("berrysight") / "tensorrt" / key
    folder.mkdir(parents=True, exist_ok=True)
    return {
        "trt_fp16_enable": precision != "fp32",
        "trt_int8_enable": precision == "int8-tensorrt",
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(folder),
    }
