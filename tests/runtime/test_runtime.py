import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from berrysight import BerrysightError, Orienter, Scout
from berrysight.media.photos import load_photo
from berrysight.runtime.detector import Detector
from berrysight.runtime.modelfile import SHIPPED, ModelFile, ModelInfo


def test_one_object_gets_one_stage_in_the_pixels_of_the_original():
    boxes = np.array([[[10, 11, 50], [10, 10, 20], [30, 31, 60], [30, 30, 30]]], np.float32)
    scores = np.array([[[0.9, 0.1, 0.0], [0.1, 0.8, 0.4]]], np.float32)
    info = ModelInfo("test", {}, ("turning", "ripe"), (), 64, (0.3, 0.3))
    found = Detector(info, lambda pixels: [boxes, scores])(
        load_photo(np.zeros((96, 192, 3), np.uint8))
    )
    assert found.class_ids.tolist() == [0, 1]
    assert found.xyxy.ravel() == pytest.approx([31.5, 30, 91.5, 90, 150, 60, 180, 90], abs=0.5)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_are_small_and_survive_a_round_trip(tmp_path, name):
    file = ModelFile.load(name, with_weights=True)
    file.save(tmp_path / "m.berry")
    assert (tmp_path / "m.berry").stat().st_size <= 6_000_000
    assert ModelFile.load(tmp_path / "m.berry", with_weights=True) == file


def test_a_bad_model_file_says_what_is_wrong(tmp_path):
    path = tmp_path / "m.berry"
    ModelFile.load("sgsnet-lite").save(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(BerrysightError, match="cut short"):
        Scout(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 99}))
    with pytest.raises(BerrysightError, match="newer model format"):
        Scout(path)
    with pytest.raises(BerrysightError, match="another task"):
        Scout("stem-lite")
    with pytest.raises(BerrysightError, match="another task"):
        Orienter("left", "sgsnet-lite")


def test_onnx_runtime_agrees_with_openvino(bed):
    photo = load_photo(bed.rgb)
    a, b = (Detector.open("sgsnet-lite", device)(photo, 0.5) for device in ("openvino", "cpu"))
    nearest = np.abs(a.xyxy[:, None] - b.xyxy).max(2).min(1)
    assert len(a) >= 5 and abs(len(a) - len(b)) <= 1 and np.median(nearest) < 1.5


def test_an_absent_device_is_an_error():
    import onnxruntime

    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this machine has CUDA")
    with pytest.raises(BerrysightError, match="cuda is absent"):
        Scout(device="cuda")


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (777, 5)])
def test_any_shape_runs(scout, shape):
    assert sum(scout(np.zeros((*shape, 3), np.uint8)).counts.values()) == 0


def test_threads_can_share_one_scout(scout, bed):
    pictures = [bed.rgb, bed.rgb[::-1], bed.rgb[:, :500]] * 4
    with ThreadPoolExecutor(4) as pool:
        together = [result.to_dict() for result in pool.map(scout, pictures)]
    assert together == [scout(picture).to_dict() for picture in pictures]


def test_inference_needs_no_pytorch_no_telemetry_and_no_socket():
    script = """
import sys
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
import numpy as np
from berrysight import Orienter, Scout
for device in ("openvino", "cpu"):
    Scout(device=device)(np.zeros((64, 64, 3), np.uint8))
    Orienter("left", device=device)(np.zeros((64, 64, 3), np.uint8))
print(events, {"torch", "openvino_telemetry"} & set(sys.modules))
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "[] set()"
