"""Trains Ultralytics networks from scratch, and scores them on `val` with berrysight's scorer.

    python benchmarks/peer_accuracy.py DATA OUT --size 320 --steps 600 yolov8n yolo11n

What each found is kept in OUT, so a second call only scores.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from peer_env import peer

from berrysight.core.detections import Detections
from berrysight.datasets.dataset import Dataset
from berrysight.datasets.formats import read_dataset, write_dataset
from berrysight.evaluation.scores import Scores

BATCH = 16  # the peer's default, and ours
COLUMNS = ("map50", "map50_95", "oks_map50_95", "bend_mae_deg", "missed_rate")


def score(dataset: Dataset, found: dict[str, dict[str, list]]) -> dict:
    val, everything = dataset.split("val"), []
    for sample in val:
        result = found[sample.path.name]
        rows = np.array(result["boxes"], np.float32).reshape(-1, 6)
        points = np.array(result["keypoints"], np.float32)
        points = points.reshape(len(rows), len(dataset.keypoints), 3)
        everything.append(Detections(rows[:, :4], rows[:, 5].astype(int), rows[:, 4], points))
    # Angles are taken from its best find however weak, so that a low score costs it nothing.
    return Scores(dataset.classes, [s.labels for s in val], everything, everything).summary()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--size", type=int, required=True)
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--steps", type=int, help="rounded up to whole epochs")
    budget.add_argument("--minutes", type=float)
    asked = parser.parse_args()
    dataset = read_dataset(asked.data)
    length = f"{asked.minutes}min"
    if asked.steps:
        length = str(-(-asked.steps * BATCH // len(dataset.split("train"))))
    asked.out.mkdir(parents=True, exist_ok=True)
    print("| network | parameters | epochs | CPU minutes |", " | ".join(COLUMNS), "|")
    for network in asked.networks:
        kept = asked.out / f"{network}-{asked.size}px-{length}.json"
        if not kept.exists():
            with tempfile.TemporaryDirectory() as folder:
                write_dataset(dataset, Path(folder), "yolo")
                result = peer("train", Path(folder, "data.yaml"), network, asked.size, length)
            kept.write_text(json.dumps(result))
        result = json.loads(kept.read_text())
        summary = score(dataset, result["found"])
        figures = ("" if summary.get(key) is None else f"{summary[key]:.3f}" for key in COLUMNS)
        cost = f"{result['parameters']:,} | {result['epochs']} | {result['cpu_minutes']:.1f}"
        print(f"| {network} | {cost} |", " | ".join(figures), "|", flush=True)


if __name__ == "__main__":
    main()
