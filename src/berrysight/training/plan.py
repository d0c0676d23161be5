"""Settles, from a dataset and the options, what is trained on which photos."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from berrysight.core.errors import BerrysightError, UsageError
from berrysight.core.names import STAGES
from berrysight.datasets.classes import class_sets, classes_meant
from berrysight.datasets.dataset import UNSPLIT, Dataset, Sample
from berrysight.datasets.formats import read_dataset
from berrysight.datasets.split import SHARES, group_ids, share_out, split_dataset
from berrysight.evaluation.thresholds import DEFAULT_THRESHOLD
from berrysight.nets.archs import Arch, find_arch
from berrysight.runtime.modelfile import ModelInfo
from berrysight.training.options import TrainOptions
from berrysight.training.paper_recipe import PAPER_RECIPES, PAPER_SIZE
from berrysight.training.weights import can_regrow

_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_TO_HOLD_OUT = 0.08, 120, 100


@dataclass(frozen=True)
class Photos:
    train: list[Sample]
    held_out: list[Sample]  # groups taken from the training split, for thresholds and curves
    val: list[Sample]  # only ever reported on


def divide(dataset: Dataset, options: TrainOptions) -> Photos:
    """An unsplit dataset is split as `data split` would."""
    if dataset.is_unsplit:
        dataset = split_dataset(dataset, SHARES, options.group_pattern, options.seed)
    train, held_out = dataset.split("train") or dataset.split(UNSPLIT), []
    if not any(len(sample.labels) for sample in train):
        raise BerrysightError("the dataset has no labelled training photos")
    if len(train) >= _FEWEST_TO_HOLD_OUT:
        share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(train))
        groups = group_ids(train, options.group_pattern)
        parts = share_out(train, groups, [1 - share, share], options.seed)
        train, held_out = ([train[i] for i in np.flatnonzero(parts == part)] for part in (0, 1))
    return Photos(train + _extra(dataset, options.extra), held_out, dataset.split("val"))


def _extra(dataset: Dataset, path: str | None) -> list[Sample]:
    if not path:
        return []
    extra = read_dataset(Path(path)).require_sound()
    if not set(extra.classes) <= set(dataset.classes) or extra.keypoints != dataset.keypoints:
        raise UsageError(f"{path} has classes or keypoints that the main dataset lacks")
    ids = np.array([dataset.classes.index(name) for name in extra.classes], int)
    return [
        replace(sample, labels=replace(sample.labels, class_ids=ids[sample.labels.class_ids]))
        for sample in extra.split("train") + extra.split(UNSPLIT)
    ]


def describe(dataset: Dataset, options: TrainOptions, parent: ModelInfo | None) -> ModelInfo:
    """The model that the run will make, before its thresholds are fitted."""
    k = len(dataset.keypoints)
    name = options.arch or (parent.arch if parent else "stem-lite" if k else "sgsnet-lite")
    if parent and parent.arch != name:
        raise UsageError(f"the model to start from is {parent.arch}, not {name}")
    arch = find_arch(name, (parent.config if parent else {}) | options.switches)
    if arch.finds_keypoints != bool(k):
        has, better = ("keypoints", "stem-lite") if k else ("boxes only", "sgsnet-lite")
        raise UsageError(f"the dataset has {has}, so {name} does not suit it: try {better}")
    if k == 1 and arch.crop_size:
        raise UsageError("a second look needs two keypoints or more: add --set second_look=false")
    classes = classes_meant(
        dataset.classes, options.class_map, parent.classes if parent else STAGES
    )
    if parent and parent.widths and options.switches and not can_regrow(parent):
        raise UsageError("a pruned model's switches cannot change: leave out --set")
    if options.recipe == "paper" and name not in PAPER_RECIPES:
        raise UsageError(f"the paper recipe is for {', '.join(PAPER_RECIPES)}: give one as --arch")
    usual_size = PAPER_SIZE if options.recipe == "paper" else (parent or arch).input_size
    return ModelInfo(
        arch=name,
        config=asdict(arch.config),
        classes=classes,
        keypoints=dataset.keypoints,
        input_size=options.input_size or usual_size,
        thresholds=(DEFAULT_THRESHOLD,) * len(classes),
        crop_size=arch.crop_size,
        flip_idx=dataset.flip_idx or (),
        widths=parent.widths if parent and not options.switches else {},
    )


def arch_of(info: ModelInfo, options: TrainOptions) -> Arch:
    arch = find_arch(info.arch, info.config)
    # Keypoints need the whole object in view; boxes need only enough of their surroundings.
    view = arch.view_size * info.input_size // arch.input_size if info.keypoints else arch.view_size
    view = info.input_size if options.recipe == "paper" else min(view, info.input_size)
    return replace(arch, view_size=options.view_size or max(64, view // 32 * 32))


def unlabelled_table(
    samples: Sequence[Sample], info: ModelInfo, options: TrainOptions
) -> np.ndarray:
    """(photos, classes): where a class may be present without a box."""
    table = np.zeros((len(samples), len(info.classes)), bool)
    for pattern, names in options.unlabelled.items():
        rows = np.array([fnmatch(sample.path.name, pattern) for sample in samples])
        table |= rows[:, None] & class_sets(names, {}, info.classes).any(0)
    return table


def check_unlabelled(samples: Sequence[Sample], info: ModelInfo, options: TrainOptions) -> None:
    for pattern, names in options.unlabelled.items():
        fits = any(fnmatch(sample.path.name, pattern) for sample in samples)
        if not fits or not class_sets(names, {}, info.classes).any(1).all():
            raise UsageError(f"--unlabelled {pattern}={','.join(names)} fits no photo or no class")
