"""Strawberry machine vision, from planting to picking.

>>> from berrysight import Orienter, Scout
>>> Scout()("row.jpg").counts
>>> Orienter(outward="left")("seedling.jpg")[0].decision
"""

from berrysight.core.errors import BerrysightError
from berrysight.scouting.scout import Scout
from berrysight.seedlings.orienter import Orienter

__all__ = ["BerrysightError", "Orienter", "Scout"]
