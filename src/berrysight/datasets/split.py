"""Splits by group, so that no photo has a relative on the other side."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from berrysight.core.errors import BerrysightError, UsageError
from berrysight.datasets.dataset import Dataset, Sample, class_counts, digest
from berrysight.datasets.similar import Fingerprint, copies, fingerprints, overlapping_neighbours

SPLITS, SHARES = ("train", "val", "test"), (7.0, 2.0, 1.0)

# Names that show a common origin: a video's frames, and the copies that Roboflow and we make.
_RELATIVES = re.compile(
    r"(.+?)(?:[._](?:mp4|mov|avi|mkv)[-_]\d+|[-_]frame[-_]?\d+|\.rf\.[0-9a-f]{32}|\.aug-\w+$)", re.I
)


def related_pairs(
    samples: Sequence[Sample], prints: Sequence[Fingerprint], pattern: str | None = None
) -> list[tuple[int, int]]:
    """Index pairs of photos that look alike, or whose names show a common origin."""
    try:
        chosen = re.compile(pattern) if pattern else None
    except re.error as error:
        raise UsageError(f"the group pattern is not a regular expression: {error}") from None
    paths = [sample.path for sample in samples]
    pairs = {*copies(prints), *overlapping_neighbours(paths, prints)}
    origins = [match[1] if (match := _RELATIVES.match(path.stem)) else None for path in paths]
    known = set(origins)
    first: dict[tuple[str, str | None], int] = {}
    for i, path in enumerate(paths):
        if origins[i] or path.stem in known:
            pairs.add((first.setdefault(("origin", origins[i] or path.stem), i), i))
        if chosen and (match := chosen.search(path.name)):
            pairs.add((first.setdefault(("pattern", match[0]), i), i))
    return sorted(pair for pair in pairs if pair[0] != pair[1])


def connect(count: int, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """A group number for each of `count` items, shared by those that pairs join."""
    ends = np.array(pairs, int).reshape(-1, 2).T
    return connected_components(coo_matrix((np.ones(len(pairs)), ends), (count, count)), False)[1]


def group_ids(samples: Sequence[Sample], pattern: str | None = None) -> np.ndarray:
    prints = fingerprints([sample.path for sample in samples])
    return connect(len(samples), related_pairs(samples, prints, pattern))


def split_dataset(
    dataset: Dataset, shares: Sequence[float] = SHARES, pattern: str | None = None, seed: int = 0
) -> Dataset:
    """The labelled photos, split afresh into train, val and test."""
    samples = [sample for sample in dataset.samples if sample.labelled]
    if not samples:
        raise BerrysightError("the dataset has no labelled photos")
    parts = share_out(samples, group_ids(samples, pattern), shares, seed)
    return replace(
        dataset, samples=[replace(s, split=SPLITS[p]) for s, p in zip(samples, parts, strict=True)]
    )


def as_split_for(dataset: Dataset, provenance: dict[str, Any]) -> Dataset:
    """The split that training made of this very dataset, so that no score is on what it saw."""
    if not dataset.is_unsplit or provenance.get("data") != digest(dataset.samples):
        return dataset
    options = provenance["options"]
    return split_dataset(dataset, SHARES, options["group_pattern"], options["seed"])


def share_out(
    samples: Sequence[Sample], groups: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """A part number per photo, keeping groups whole and each class near its share."""
    num_classes = max(int(sample.labels.class_ids.max(initial=0)) for sample in samples) + 1
    per_photo = np.column_stack([class_counts(samples, num_classes), np.ones(len(samples))])
    contents = np.zeros((groups.max() + 1, num_classes + 1))
    np.add.at(contents, groups, per_photo / np.maximum(per_photo.sum(0), 1))
    wanted = np.array(shares, float) / sum(shares)
    held = np.zeros((len(shares), num_classes + 1))
    parts = np.zeros(len(contents), int)
    # Big groups go first, so that small ones can even out what they leave.
    sizes = contents.max(1) * np.random.default_rng(seed).uniform(0.5, 1, len(contents))
    for group in np.argsort(-sizes):
        fill = (held + contents[group] / 2) @ contents[group] / np.maximum(wanted, 1e-12)
        parts[group] = fill.argmin()
        held[parts[group]] += contents[group]
    return parts[groups]
