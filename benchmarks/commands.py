"""Wall time and peak memory of whole `scout` commands. Needs Linux.

python benchmarks/commands.py PHOTOS
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

from berrysight.media.find import find_photos


def measure(label: str, *arguments: object) -> None:
    command = [sys.executable, "-m", "berrysight", "scout", *map(str, arguments)]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(f"| {label} | {time.perf_counter() - start:.1f} s | {usage.ru_maxrss / 1000:.0f} MB |")


def main(source: str, folder: Path) -> None:
    photos, many, large = list(find_photos([source])), folder / "many", folder / "large"
    many.mkdir()
    large.mkdir()
    for i, photo in enumerate(islice(cycle(photos), 1000)):
        shutil.copyfile(photo, many / f"{i}{photo.suffix}")
    for i, photo in enumerate(islice(cycle(photos[::10]), 100)):
        Image.open(photo).resize((4000, 3000)).save(large / f"{i}.jpg", quality=92)
    measure("One 12-megapixel photo, from a cold start", large / "0.jpg")
    measure("100 such photos", large)
    measure("1,000 photos of up to 1280 px", many)
    measure("The same with `--out`", many, "--out", folder / "out")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1], Path(name))
