"""Which of a model's classes each of a dataset's labels stands for."""

from collections.abc import Mapping, Sequence

import numpy as np

from berrysight.core.errors import UsageError
from berrysight.core.names import name_key

# A label name, and the class or classes that it means: {"unripe": ["young", "expanding"]}.
ClassMap = Mapping[str, Sequence[str]]


def meanings(labels: Sequence[str], class_map: ClassMap) -> list[Sequence[str]]:
    mapped = {name_key(label): names for label, names in class_map.items()}
    known = set(map(name_key, labels))
    if stray := [label for label in class_map if name_key(label) not in known]:
        raise UsageError(f"--map names {stray[0]!r}, but the labels are {', '.join(labels)}")
    return [mapped.get(name_key(label), [label]) for label in labels]


def classes_meant(
    labels: Sequence[str], class_map: ClassMap, known: Sequence[str]
) -> tuple[str, ...]:
    """The classes of a model for these labels. `known` ones keep their spelling and order."""
    meant = {name_key(name): name for names in meanings(labels, class_map) for name in names}
    kept = [name for name in known if meant.pop(name_key(name), None)]
    return (*kept, *meant.values())


def class_sets(labels: Sequence[str], class_map: ClassMap, classes: Sequence[str]) -> np.ndarray:
    """(labels, classes) of bool. A label that the model does not know has an empty row."""
    keys = [name_key(name) for name in classes]
    rows = [np.isin(keys, list(map(name_key, names))) for names in meanings(labels, class_map)]
    return np.array(rows)
