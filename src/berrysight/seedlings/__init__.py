"""The geometry of a seedling's arch-back, and the decisions made from it."""
