"""Plants mirrored, brightened and re-encoded copies in a dataset, and counts what `check` finds."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from berrysight.datasets.check import check
from berrysight.datasets.formats import read_dataset
from berrysight.datasets.split import group_ids


def main(data: str) -> None:
    dataset, rng = read_dataset(data), np.random.default_rng(0)
    originals, planted = dataset.split("train"), {}
    with tempfile.TemporaryDirectory() as folder:
        for i in rng.permutation(len(originals))[:300]:
            image = Image.open(originals[i].path)
            image = ImageOps.mirror(image) if rng.random() < 0.6 else image
            image = ImageEnhance.Brightness(image).enhance(rng.choice([0.6, 1, 1.3, 1.6]))
            image = ImageOps.scale(image, rng.choice([1, 1, 0.5]))
            image.save(
                path := Path(folder, f"{rng.integers(10**9)}.jpg"),
                quality=int(rng.integers(40, 95)),
            )
            planted[path] = originals[i]
        copies = [replace(sample, path=path, split="val") for path, sample in planted.items()]
        leaks = check(replace(dataset, samples=[*dataset.samples, *copies])).leaks
    # The dataset has look-alikes of its own, and a copy of one is rightly paired with the others.
    group = dict(zip(dataset.samples, group_ids(dataset.samples, r"luke_g\d+"), strict=True))
    pairs = [(a, planted[b.path]) for a, b in leaks if b.path in planted]
    found, false = sum(a is b for a, b in pairs), sum(group[a] != group[b] for a, b in pairs)
    print(f"found {found} of {len(planted)} copies; {false} of {len(pairs)} pairs are false")
    print(f"{len(leaks) - len(pairs)} pairs across the dataset's own splits")


if __name__ == "__main__":
    main(sys.argv[1])
