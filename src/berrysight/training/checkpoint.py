"""The file from which a run resumes."""

import pickle
from pathlib import Path
from typing import Any

import torch

from berrysight.core.errors import UsageError
from berrysight.core.files import written_aside
from berrysight.runtime.modelfile import SHIPPED, ModelFile

FORMAT_VERSION = 2  # 1 had no `widths`
NAME = "checkpoint.pt"


def save_checkpoint(out: Path, state: dict[str, Any]) -> None:
    with written_aside(out / NAME) as aside:
        torch.save({"format": FORMAT_VERSION, **state}, aside)


def load_checkpoint(out: Path) -> dict[str, Any]:
    """Reads tensors and plain values only, so it runs no code from the file."""
    try:
        state = torch.load(out / NAME, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise UsageError(f"{out / NAME} is damaged or is not a checkpoint") from error
    if state["format"] > FORMAT_VERSION:
        raise UsageError(f"{out / NAME} has a newer checkpoint format: upgrade berrysight")
    if state["format"] == 1:  # no shipped model was pruned then
        parent = state["options"]["start_from"]
        state["widths"] = {} if parent in (None, *SHIPPED) else ModelFile.load(parent).info.widths
    return state
