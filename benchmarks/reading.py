"""How the time to read a dataset grows from 5,000 label files to 50,000."""

import io
import tempfile
import time
from pathlib import Path

from PIL import Image

from berrysight.core.detections import Detections
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.datasets.formats import WRITERS, DatasetWriter, read_dataset


def seconds_to_read(count: int, to: str) -> float:
    Image.new("RGB", (64, 64)).save(photo := io.BytesIO(), "JPEG")
    sample = Sample(Path(), 64, 64, Detections.labels([[5, 5, 20, 20]] * 4, [0] * 4), "train")
    with tempfile.TemporaryDirectory() as folder:
        writer = DatasetWriter(Path(folder), to)
        for i in range(count):
            writer.place(sample, f"{i}.jpg").write_bytes(photo.getvalue())
        writer.finish(Dataset(("ripe",), []))
        times = []
        for _ in range(2):  # the first reading competes with the disk's writing
            start = time.perf_counter()
            assert len(read_dataset(folder).require_sound().split("train")) == count
            times.append(time.perf_counter() - start)
        return min(times)


if __name__ == "__main__":
    for to in WRITERS:
        small, large = seconds_to_read(5_000, to), seconds_to_read(50_000, to)
        print(f"{to}: {small:.2f} s and {large:.1f} s, {large / small:.1f} times")
