"""The peer's angle error on a three-point YOLO pose dataset, after 10 minutes from scratch."""

import sys
from pathlib import Path

import numpy as np
from peer_env import peer

from berrysight.core.geometry import bend_deg
from berrysight.datasets.formats import read_dataset
from berrysight.evaluation.angles import bend_errors


def score(found: dict[str, list[list[float]] | None], data: Path) -> dict[str, float | None]:
    val = read_dataset(data).split("val")
    pairs = [(s.labels.keypoints[0, :, :2], found[s.path.name]) for s in val if found[s.path.name]]
    return {**bend_errors(*bend_deg(np.array(pairs)).T), "missed": len(val) - len(pairs)}


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    print(score(peer("pose", data, "yolo11n-pose", 256, 10), data))
