"""What a training run is asked to do."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

from berrysight.core.errors import UsageError

DEFAULT_MINUTES = 10.0
PRECISIONS = ("auto", "fp32", "int8")


@dataclass(frozen=True)
class TrainOptions:
    arch: str | None = None  # by default that of `start_from`, or the lite one for the labels
    switches: dict[str, Any] = field(default_factory=dict)  # changes to the network's config
    start_from: str | None = None
    pretrained: bool = True
    minutes: float | None = None
    epochs: int | None = None
    input_size: int | None = None
    batch_size: int = 16
    crops_per_view: int = 4  # for a second look
    rate: float | None = None
    seed: int = 0
    group_pattern: str | None = None
    class_map: dict[str, list[str]] = field(default_factory=dict)
    unlabelled: dict[str, list[str]] = field(default_factory=dict)  # file pattern: class names
    precision: str = "auto"

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise UsageError("give a budget in minutes or in epochs, not both")
        for name in ("minutes", "epochs", "rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < float("inf"):
                raise UsageError(f"{name} must be above 0")
        if self.batch_size < 2 or self.crops_per_view < 1 or self.seed < 0:
            raise UsageError("the batch must be at least 2, the crops 1, and the seed 0")
        if self.input_size is not None and not 64 <= self.input_size <= 4096:
            raise UsageError("the input size must be from 64 to 4096")
        if self.precision not in PRECISIONS:
            raise UsageError(f"the precision must be one of {', '.join(PRECISIONS)}")

    def resuming(self, stored: dict[str, Any]) -> TrainOptions:
        """The stored run's options. Those given again must agree with them."""
        before, unset = replace(TrainOptions(), **stored), TrainOptions()
        for name in (f.name for f in fields(self)):
            if getattr(self, name) not in (getattr(unset, name), getattr(before, name)):
                raise UsageError(
                    f"this run has {name}={getattr(before, name)}, which a resume cannot change. "
                    "To train on with other settings, start a new run --from its model.berry"
                )
        return before
