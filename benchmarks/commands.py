"""Wall time and peak memory of whole `scout` commands, beside the peer's. Needs Linux.

python benchmarks/commands.py PHOTOS
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from peer_env import peer, peer_command
from PIL import Image

from berrysight.media.find import find_photos
from berrysight.media.photos import load_photo
from berrysight.media.videos import VideoFile
from berrysight.sim.pans import pan

PEER_FILES = peer("export", "yolo26n", 384, 640)
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def launch(command: list[str], options: dict[str, Any]) -> tuple[float, float]:
    """Through a small launcher, since a child's peak memory starts from that of its parent."""
    launched = subprocess.check_output([sys.executable, "-c", LAUNCHER, *command], **options)
    seconds, peak_kb = map(float, launched.split())
    return seconds, peak_kb / 1000


def measure(label: str, source: Path, *more: object, theirs: str = "", cold: bool = False) -> None:
    """The peer has its fastest set-up; for a cold start, each is tried, and each side twice."""
    command = [sys.executable, "-m", "berrysight", "scout", *map(str, (source, *more))]
    seconds, peak_mb = min(launch(command, {}) for _ in range(1 + cold))
    cells = [label, f"{seconds:.2f} s, {peak_mb:.0f} MB", "", ""]
    if theirs:
        files = list(PEER_FILES.values()) * 2 if cold else [PEER_FILES["OpenVINO INT8"]]
        slower, peak_mb = min(launch(*peer_command(theirs, file, source)) for file in files)
        cells[2:] = f"{slower:.2f} s, {peak_mb:.0f} MB", f"{slower / seconds:.1f}"
    print("|", " | ".join(cells), "|", flush=True)


def main(source: str, folder: Path) -> None:
    photos, many, large = list(find_photos([source])), folder / "many", folder / "large"
    many.mkdir()
    large.mkdir()
    for i, photo in enumerate(islice(cycle(photos), 1000)):
        shutil.copyfile(photo, many / f"{i}{photo.suffix}")
    for i, photo in enumerate(islice(cycle(photos[::10]), 100)):
        Image.open(photo).resize((4000, 3000)).save(large / f"{i}.jpg", quality=92)
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    measure("One 12-megapixel photo, in the first start ever", large / "0.jpg")
    measure("The same in a later cold start", large / "0.jpg", theirs="predict", cold=True)
    measure("100 such photos", large, theirs="predict")
    measure("1,000 photos of up to 1280 px", many, theirs="predict")
    measure("The same with `--out`", many, "--out", folder / "out")
    beds = [load_photo(photo).rgb for photo in photos if photo.name.startswith("beds_")]
    row = np.hstack([cv2.resize(rgb, (1280, 1280))[280:1000] for rgb in beds[:6]])
    with closing(VideoFile(folder / "row.mp4", 30)) as video:
        for frame, _ in islice(pan(row, 1280, seed=0, speed_px=16), 600):
            video.write(frame)
    measure("20 seconds of 720p video, 600 frames", folder / "row.mp4", theirs="track")
    measure("The same with `--annotate`", folder / "row.mp4", "--annotate", "--out", folder / "v")
    for columns, rows in ((12, 10), (25, 25)):
        frame = Image.new("RGB", (640 * columns, 640 * rows))
        for i, (x, y) in enumerate(np.ndindex(columns, rows)):
            frame.paste(Image.fromarray(beds[i % len(beds)]), (640 * x, 640 * y))
        frame.save(folder / "drone.jpg", quality=92)
        megapixels, frame = frame.width * frame.height / 1e6, None
        label = f"A {megapixels:.0f}-megapixel frame of small fruit"
        measure(label, folder / "drone.jpg", theirs="tiles" * (megapixels < 100))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1], Path(name))
