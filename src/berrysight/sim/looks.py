"""The looks that seedlings are drawn in: which colours, barks and surfaces may occur."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from berrysight.core.errors import UsageError

Colours = tuple[tuple[int, int, int], ...]


@dataclass(frozen=True)
class Look:
    crown: Colours
    stem: Colours
    petiole: Colours
    root: Colours
    barks: tuple[str, ...]
    grounds: tuple[str, ...]
    stylised_share: float = 0.0  # of scenes with little shading, texture or shadow
    odd_share: float = 0.0  # of each trait, such as slenderness, drawn far beyond its usual range
    false_colour: bool = False

    def odd(self, rng: np.random.Generator) -> bool:
        return bool(self.odd_share) and rng.random() < self.odd_share

    def develop(self, rgb: np.ndarray) -> np.ndarray:
        """What this look's camera makes of a scene."""
        if not self.false_colour:
            return rgb
        return cv2.applyColorMap(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLORMAP_HSV)


LOOKS = {
    "wide": Look(
        crown=(
            (96, 60, 36),
            (58, 38, 28),
            (132, 88, 52),
            (112, 52, 38),
            (150, 116, 76),
            (74, 62, 52),
        ),
        stem=(
            (136, 156, 72),
            (168, 92, 82),
            (186, 184, 118),
            (128, 58, 52),
            (96, 132, 56),
            (146, 112, 66),
        ),
        petiole=((116, 154, 66), (84, 128, 52), (156, 172, 88), (150, 88, 70), (128, 138, 66)),
        root=((176, 136, 86), (120, 82, 50), (214, 190, 146), (70, 50, 36), (160, 104, 56)),
        barks=("rings", "scales", "fibres", "mottle", "bands", "specks"),
        grounds=("soil", "soil", "soil", "mulch", "mulch", "belt", "belt", "table", "plain"),
        stylised_share=0.35,
        odd_share=0.2,
    ),
    # Frozen, and never trained on: its bark and its surface occur in no other look.
    "evaluation": Look(
        crown=((84, 48, 40), (120, 80, 58)),
        stem=((158, 120, 96), (150, 160, 96)),
        petiole=((132, 150, 84), (140, 108, 78)),
        root=((190, 150, 110), (104, 76, 56)),
        barks=("spiral",),
        grounds=("weave",),
    ),
}
# As through a thermal camera: unlike anything trained on, for rehearsing commissioning.
LOOKS["thermal"] = replace(
    LOOKS["wide"], grounds=("soil",), stylised_share=0, odd_share=0, false_colour=True
)


def find_look(name: str) -> Look:
    if name not in LOOKS:
        raise UsageError(f"unknown look {name!r}: choose from {', '.join(LOOKS)}")
    return LOOKS[name]
