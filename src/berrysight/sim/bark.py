"""The skin of a seedling's crown and stem, as maps of colour and relief (along, around)."""

import numpy as np

from berrysight.sim.looks import Look
from berrysight.sim.textures import clouds, noise, varied

ROWS, COLUMNS = 160, 64


def _pattern(kind: str, along_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From 0 in a crevice to 1 on the lip of a scale."""
    shape, around = (ROWS, COLUMNS), np.arange(COLUMNS) / COLUMNS
    turns = along_mm / rng.uniform(1.8, 6) + rng.uniform(0.05, 0.35) * noise(rng, shape, (14, 10))
    if kind == "rings":
        return (turns % 1) ** rng.uniform(0.25, 1)
    if kind == "scales":
        arcs = np.abs(np.sin(np.pi * (around * rng.integers(4, 10) + np.floor(turns) / 2)))
        return ((turns - 0.8 * arcs) % 1) ** 0.6
    if kind == "spiral":
        return ((turns + 3 * around) % 1) * (0.5 + 0.5 * ((turns - 5 * around) % 1))
    if kind == "bands":
        return np.where(turns / rng.uniform(1, 2) % 1 < rng.uniform(0.12, 0.45), 0.0, 0.8)
    if kind == "specks":
        return 0.6 + 0.5 * np.tanh(noise(rng, shape, rng.uniform(2, 7)) ** 5)
    if kind == "fibres":
        return (0.55 + 0.3 * noise(rng, shape, (18, 1.5))).clip(0, 1)
    return (0.55 + 0.25 * clouds(rng, shape, 8, 0.9)).clip(0, 1)


def skin(
    look: Look,
    along_mm: np.ndarray,
    stem_colour: np.ndarray,
    detail: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """`along_mm` is each row's distance above P2. Returns colour and relief."""
    shape, along = (ROWS, COLUMNS), along_mm[:, None]
    # The change from crown to stem is gradual, ragged and off centre, so that nothing marks P2.
    ragged = rng.uniform(0.3, 2.2) * detail * noise(rng, shape, (60, 7)) + rng.normal(0, 0.7)
    if look.odd(rng):  # abrupt or long drawn out, and well to one side
        along = (along + rng.normal(0, 2.5)) * rng.choice([0.3, 5])
    young = 1 / (1 + np.exp(-((along + ragged) / rng.uniform(0.7, 4)).clip(-30, 30)))
    pattern = _pattern(str(rng.choice(look.barks)), along_mm[:, None], rng)
    rough = (1 - young * rng.uniform(0.5, 1)) * (pattern - 0.6)
    blush = (
        (0.5 + 0.5 * noise(rng, shape, (60, 16))).clip(0, 1)[..., None]
        * rng.uniform(0, 0.8)
        * detail
    )
    fresh = stem_colour + (varied(rng, look.stem) - stem_colour) * blush
    crown = varied(rng, look.crown)
    if look.odd(rng):  # the stem is hardly another colour than the crown
        fresh = fresh + (crown - fresh) * rng.uniform(0.5, 1)
    colour = crown + (fresh - crown) * young[..., None]
    shade = (
        1
        + rough * rng.uniform(0.2, 1.3)
        + detail * rng.uniform(0.02, 0.12) * noise(rng, shape, (30, 1.5))
    )
    shade += detail * rng.uniform(0.03, 0.2) * clouds(rng, shape, 16, 0.9) * (1.3 - young)
    relief = 1 + detail * (
        rng.uniform(0, 0.22) * rough + rng.uniform(0, 0.05) * noise(rng, shape, 16)
    )
    return (colour * shade[..., None]).astype(np.float32), relief.astype(np.float32)
