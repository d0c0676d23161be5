"""Recognises a dataset's format from its folder, and writes a dataset in any format."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from berrysight.core.errors import UsageError
from berrysight.core.files import require_empty
from berrysight.datasets import coco, labelme, voc, yolo
from berrysight.datasets.builder import DatasetBuilder
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.datasets.reading import split_named
from berrysight.media.find import walk_files

WRITERS = {"yolo": yolo.write, "voc": voc.write, "coco": coco.write, "labelme": labelme.write}
_READERS = {"voc": voc.read, "coco": coco.read, "labelme": labelme.read}
_SUFFIXES = frozenset({".yaml", ".yml", ".json", ".xml", ".txt", ".names"})
_JSON_KEYS = re.compile(rb'"(shapes|imagePath|imageData)"|"(annotations|categories|file_name)"')


def read_dataset(data: str | Path) -> Dataset:
    """Reads a folder, a YOLO YAML file or a COCO file. Faults are listed in `problems`.

    >>> read_dataset("exports/roboflow").require_sound().split("train")
    """
    path = Path(os.path.abspath(data))
    if not path.exists():
        raise UsageError(f"{data}: no such file or folder")
    found: dict[str | None, list[Path]] = {}
    for file in walk_files(path, _SUFFIXES) if path.is_dir() else [path]:
        found.setdefault(_kind(file), []).append(file)
    # A bare class list goes with any format, so it means YOLO only when nothing else is there.
    kinds = [kind for kind in ("yolo", *_READERS) if kind in found] or [
        kind for kind in found if kind == "names"
    ]
    if not kinds:
        return _part_of_yolo(path)
    kind = min(kinds, key=lambda kind: min(len(file.parts) for file in found[kind]))
    builder = DatasetBuilder()
    for other in set(kinds) - {kind}:
        builder.note(
            f"looks like {other} labels, but the folder was read as {kind}", found[other][0]
        )
    if kind in _READERS:
        root = path if path.is_dir() else path.parent
        root = root.parent if root.name.lower() == "annotations" else root
        # A JSON file too damaged to recognise must be reported, not passed over.
        _READERS[kind](root, found[kind] + found.get("damaged", []) * (kind != "voc"), builder)
    else:
        description = _the_description(found[kind])
        with builder.at(description):
            yolo.read(description, builder)
    return builder.build()


def _kind(file: Path) -> str | None:
    suffix = file.suffix.lower()
    if suffix == ".json":
        with file.open("rb") as opened:
            start = opened.read(65536).replace(b"\0", b"")
        if key := _JSON_KEYS.search(start):
            return "labelme" if key[1] else "coco"
        return None if start.rstrip().endswith((b"}", b"]")) else "damaged"
    if suffix in (".yaml", ".yml"):
        return "yolo" if yolo.describes(file) else None
    return "voc" if suffix == ".xml" else "names" if file.name in yolo.NAME_LISTS else None


def _the_description(files: list[Path]) -> Path:
    def rank(file: Path) -> tuple[int, bool]:
        return len(file.parts), file.name != "data.yaml"

    files = sorted(files, key=rank)
    if len(files) > 1 and rank(files[0]) == rank(files[1]):
        raise UsageError(f"name the dataset that you mean: {files[0]} or {files[1]}")
    return files[0]


def _part_of_yolo(path: Path) -> Dataset:
    """A split's own folder, read through the data.yaml above it."""
    for above in list(path.parents)[:2]:
        if path.is_dir() and split_named(path.name) and (above / "data.yaml").exists():
            whole = read_dataset(above / "data.yaml")
            samples = [sample for sample in whole.samples if sample.path.is_relative_to(path)]
            return replace(whole, samples=samples)
    raise UsageError(
        f"{path} holds no labels that can be recognised: YOLO needs a data.yaml or classes.txt, "
        "Pascal VOC has .xml files, and COCO and LabelMe have .json files"
    )


class DatasetWriter:
    """Gives each photo a place in a new folder, under its own name and split, then adds labels."""

    def __init__(self, out: Path, to: str) -> None:
        if to not in WRITERS:
            raise UsageError(f"unknown format {to!r}: choose from {', '.join(WRITERS)}")
        require_empty(out)
        self.out, self.to = out, to
        self.samples: list[Sample] = []
        self._uses: dict[tuple[str, str], int] = {}

    def place(self, sample: Sample, name: str) -> Path:
        """Where to put the photo. One whose name is taken goes in a numbered folder."""
        key = (sample.split, Path(name).stem.casefold())
        uses = self._uses[key] = self._uses.get(key, 0) + 1
        within = Path(str(uses), name) if uses > 1 else Path(name)
        path = self.out / sample.split / within
        if self.to == "yolo":
            path = yolo.photo_path(self.out, sample.split, within)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.samples.append(replace(sample, path=path))
        return path

    def copy(self, sample: Sample) -> None:
        shutil.copyfile(sample.path, self.place(sample, sample.path.name))

    def finish(self, like: Dataset) -> Dataset:
        """Writes the labels, with the classes and keypoints of `like`."""
        dataset = replace(like, samples=self.samples, problems=[])
        WRITERS[self.to](dataset, self.out)
        return dataset


def write_dataset(dataset: Dataset, out: Path, to: str = "yolo") -> Dataset:
    writer = DatasetWriter(out, to)
    for sample in dataset.samples:
        writer.copy(sample)
    return writer.finish(dataset)
