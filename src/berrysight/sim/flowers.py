"""Drawn strawberry flowers, seen from the front."""

import cv2
import numpy as np

_SIDE = 192
_SEPAL, _PETAL = np.array([96.0, 146, 58]), np.array([250.0, 250, 244])


def draw_flower(rng: np.random.Generator) -> np.ndarray:
    """As RGBA."""
    sprite, angles = np.zeros((_SIDE, _SIDE, 4), np.uint8), np.arange(5) * 2 * np.pi / 5
    for angle in angles:
        _petal(sprite, angle + np.pi / 5, (66, 13), _SEPAL, 0.2)
    for angle in angles + rng.normal(0, 0.06, 5):
        _petal(sprite, angle, (rng.uniform(76, 88), 31), _PETAL, 0.85)
    cv2.circle(sprite, (_SIDE // 2,) * 2, 20, (216, 198, 48, 255), -1)
    for count, reaches, radius, colour in (
        (60, (3, 18), 1, (170, 156, 30, 255)),  # pistils
        (22, (22, 33), 4, (214, 164, 36, 255)),  # anthers
    ):
        for z in rng.uniform(*reaches, count) * np.exp(1j * np.linspace(0, 6.1, count)):
            cv2.circle(
                sprite, (int(_SIDE / 2 + z.real), int(_SIDE / 2 + z.imag)), radius, colour, -1
            )
    return sprite


def _petal(
    sprite: np.ndarray,
    angle: float,
    size: tuple[float, float],
    colour: np.ndarray,
    blunt: float,
) -> None:
    t = np.linspace(0, 1, 16)
    half = np.abs(np.sin(np.pi * t ** (0.5 + blunt))) ** (1.3 - blunt) * size[1]
    direction = np.exp(1j * angle)
    for scale, tone in ((1, 0.72), (0.88, 0.92), (0.6, 1)):
        outline = (
            np.concatenate(
                [t * size[0] + 1j * half * scale, (t * size[0] - 1j * half * scale)[::-1]]
            )
            * direction
        )
        points = np.column_stack([outline.real, outline.imag]) + _SIDE / 2
        cv2.fillPoly(sprite, [points.astype(np.int32)], (*(colour * tone).tolist(), 255))
