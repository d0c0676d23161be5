"""The peer, Ultralytics, driven through its public calls. Runs only in the peer's environment.

    python peer.py export NETWORK HEIGHT WIDTH     print the exported files, by set-up, as JSON
    python peer.py time FILE FRAMES.npy HEIGHT WIDTH     print the call times in ms as JSON
    python peer.py predict|track|tiles FILE SOURCE     go through photos, a video or a large frame
    python peer.py train DATA.yaml NETWORK SIZE EPOCHS|Xmin     print what it then finds in val

Its pretrained weights are not used: timed networks are trained for one epoch on noise, which sets
the class count. They find almost nothing, so their suppression step is as fast as it can be.
"""

import json
import shutil
import sys
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import yaml
from timing import call_times_ms
from ultralytics import YOLO

FRAME = (384, 640)
SETUPS = {
    "ONNX Runtime": {"format": "onnx"},
    "OpenVINO": {"format": "openvino"},
    "OpenVINO INT8": {"format": "openvino", "int8": True},
}


def noise_dataset(folder: Path, pose: bool) -> Path:
    rng = np.random.default_rng(0)
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for i in range(4):
        cv2.imwrite(str(folder / f"images/{i}.jpg"), rng.integers(0, 255, (96, 96, 3), np.uint8))
        points = " .4 .4 2 .5 .5 2 .4 .6 2" if pose else ""
        (folder / f"labels/{i}.txt").write_text(f"0 .5 .5 .4 .4{points}\n")
    names = {"names": ["seedling"], "kpt_shape": [3, 3]} if pose else {"names": list("abcde")}
    description = {"path": str(folder), "train": "images", "val": "images", **names}
    (folder / "data.yaml").write_text(yaml.safe_dump(description))
    return folder / "data.yaml"


def export(network: str, height: str, width: str) -> dict[str, str]:
    folder = Path(f"{network}-{height}x{width}").resolve()
    index = folder / "files.json"
    if not index.exists():
        data = str(noise_dataset(folder / "data", "pose" in network))
        model = YOLO(f"{network}.yaml")
        model.train(data=data, epochs=1, imgsz=64, workers=0, plots=False, project=str(folder))
        files = {}
        for i, (setup, options) in enumerate(SETUPS.items()):
            weights = shutil.copy(model.trainer.last, folder / f"{i}.pt")
            files[setup] = str(
                YOLO(weights).export(imgsz=(int(height), int(width)), data=data, **options)
            )
        index.write_text(json.dumps(files))
    return json.loads(index.read_text())


def time(file: str, frames: str, height: str, width: str) -> list[float]:
    model = YOLO(file, task="pose" if "pose" in file else "detect")
    size = (int(height), int(width))
    return call_times_ms(lambda frame: model(frame, imgsz=size, verbose=False), np.load(frames))


def predict(file: str, source: str, method: str = "predict") -> int:
    run = getattr(YOLO(file, task="detect"), method)
    return sum(len(r.boxes) for r in run(source, imgsz=FRAME, stream=True, verbose=False))


def track(file: str, source: str) -> int:
    return predict(file, source, "track")


def tiles(file: str, source: str) -> int:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained("ultralytics", model_path=file, device="cpu")
    found = get_sliced_prediction(source, model, slice_height=FRAME[0], slice_width=FRAME[1])
    return len(found.object_prediction_list)


def train(data: str, network: str, size: str, budget: str) -> dict[str, object]:
    """From scratch with its default settings, on a YOLO dataset that it may write caches into."""
    model, started = YOLO(f"{network}.yaml"), process_time()
    length = (
        {"time": float(budget[:-3]) / 60} if budget.endswith("min") else {"epochs": int(budget)}
    )
    folder = Path(data).parent
    model.train(
        data=data,
        imgsz=int(size),
        plots=False,
        val=False,
        project=str(folder),
        cache=True,
        **length,
    )
    epochs = len(next(folder.rglob("results.csv")).read_text().splitlines()) - 1
    minutes, found = (process_time() - started) / 60, {}
    for photo in sorted((folder / "val/images").iterdir()):
        result = model(str(photo), imgsz=int(size), conf=0.001, verbose=False)[0]
        found[photo.name] = {
            "boxes": result.boxes.data.tolist(),  # x0, y0, x1, y1, score, class
            "keypoints": result.keypoints.data.tolist() if result.keypoints is not None else [],
        }
    parameters = sum(p.numel() for p in model.model.parameters())
    return {"found": found, "cpu_minutes": minutes, "parameters": parameters, "epochs": epochs}


if __name__ == "__main__":
    command = {f.__name__: f for f in (export, time, predict, track, tiles, train)}[sys.argv[1]]
    print("\n" + json.dumps(command(*sys.argv[2:])))
