"""Scout and Orienter beside every Ultralytics nano set-up: array in, results out, in one run."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from peer_env import peer
from timing import call_times_ms

from berrysight import Orienter, Scout
from berrysight.media.find import find_photos
from berrysight.media.photos import load_photo
from berrysight.sim.beds import draw_bed
from berrysight.sim.looks import LOOKS
from berrysight.sim.scenes import lying_scene
from berrysight.sim.textures import Textures
from berrysight.station.watcher import model_finder

FRAMES = 20


def compare(
    ours: dict[str, Callable[[np.ndarray], object]],
    frames: np.ndarray,
    task: str,
    sizes: list[tuple[int, int]],
) -> None:
    name = next(iter(ours))
    files = {
        f"{network} {setup}, {width}x{height}": (file, height, width)
        for height, width in sizes
        for network in (f"yolo11n{task}", f"yolo26n{task}")
        for setup, file in peer("export", network, height, width).items()
    }
    times: dict[str, list[float]] = {label: [] for label in ours}
    with tempfile.TemporaryDirectory() as folder:
        np.save(saved := Path(folder, "frames.npy"), frames[..., ::-1])  # the peer takes BGR
        for label, (file, height, width) in files.items():  # in turns, so both meet the same load
            times[label] = peer("time", file, saved, height, width)
            for own, call in ours.items():
                times[own] += call_times_ms(call, frames)
    print(f"\n| {frames.shape[2]}x{frames.shape[1]} frame | median ms | 99th | times {name} |")
    print("|---|---|---|---|")
    for label, values in times.items():
        median, slow = np.percentile(values, [50, 99])
        print(f"| {label} | {median:.2f} | {slow:.1f} | {median / np.median(times[name]):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="real photos to scout, instead of drawn beds")
    if folder := parser.parse_args().photos:
        paths = list(find_photos([folder]))
        beds = [
            cv2.resize(load_photo(p).rgb, (1280, 720)) for p in paths[:: len(paths) // FRAMES or 1]
        ]
    else:
        beds = [draw_bed(seed)[0] for seed in range(FRAMES)]
    compare({"Scout": Scout()}, np.stack(beds), "", [(384, 640)])
    rng = np.random.default_rng(0)
    seedlings = [lying_scene(rng, LOOKS["evaluation"], Textures(), 1)[0] for _ in range(FRAMES)]
    ours = {"Orienter": Orienter("left"), "A frame of a station cycle": model_finder("stem-lite")}
    compare(ours, np.stack(seedlings), "-pose", [(480, 640), (192, 256)])


if __name__ == "__main__":
    main()
