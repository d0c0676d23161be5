"""Stage and keypoint names, and when two spellings mean the same name."""

import re
import unicodedata

STAGES = ("flower", "young", "expanding", "turning", "ripe")
STEM_POINTS = ("P1", "P2", "P3")

_PAPER_STAGES = {
    "flowering": "flower",
    "youngfruit": "young",
    "fruitexpansion": "expanding",
    "colorturning": "turning",
    "colourturning": "turning",
    "maturation": "ripe",
}


def name_key(name: str) -> str:
    """Equal for spellings of one name: `Color Turning`, `color_turning` and `turning`."""
    key = re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
    return _PAPER_STAGES.get(key, key)


def natural_key(name: str) -> list[str]:
    """Sorts `P2` before `P10`."""
    return [
        part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())
    ]
