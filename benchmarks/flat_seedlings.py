"""A second seedling renderer, for testing only: flat shapes in Pillow, with none of the code, bark
or grounds of the one that the shipped model learns from.

    python benchmarks/flat_seedlings.py OUT PLANTS SEED

Points are complex numbers, in pixels of a picture twice the final size.
"""

import cmath
import colorsys
import math
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 1280, 960
Colour = tuple[int, ...]
between = random.uniform


def colour(hues: tuple[int, int], strength: tuple[float, float], low: float, high: float) -> Colour:
    rgb = colorsys.hsv_to_rgb(between(*hues) % 360 / 360, between(*strength), between(low, high))
    return tuple(round(255 * value) for value in rgb)


def toned(base: Colour, spread: float) -> Colour:
    gain = 1 + between(-spread, spread)
    return tuple(min(255, round(value * gain)) for value in base)


def blot(pen: ImageDraw.ImageDraw, at: complex, radius: float, fill: Colour) -> None:
    pen.circle((at.real, at.imag), radius, fill)


def stroke(pen: ImageDraw.ImageDraw, path: list[complex], width: float, fill: Colour) -> None:
    pen.line([(z.real, z.imag) for z in path], fill, max(1, round(width)), "curve")


def walk(start: complex, heading: complex, length: float, wobble: float) -> list[complex]:
    path, curl = [start], random.gauss(0, wobble / 3)
    for _ in range(14):
        heading *= cmath.rect(1, random.gauss(curl, wobble))
        path.append(path[-1] + heading / abs(heading) * length / 14)
    return path


def surface() -> Image.Image:
    kind = random.choice(("soil", "mulch", "belt"))
    base = {
        "soil": colour((18, 38), (0.25, 0.6), 0.18, 0.55),
        "mulch": colour((180, 260), (0, 0.15), 0.08, 0.3),
        "belt": colour((90, 230), (0, 0.7), 0.25, 0.85),
    }[kind]
    picture = Image.new("RGB", (WIDTH, HEIGHT), base)
    pen = ImageDraw.Draw(picture)
    if kind == "belt":
        for x in range(0, WIDTH, random.randint(14, 90)):
            stroke(pen, [complex(x, 0), complex(x, HEIGHT)], 5, toned(base, 0.3))
    for _ in range({"soil": 3000, "mulch": 50, "belt": 40}[kind]):
        at = complex(between(0, WIDTH), between(0, HEIGHT))
        if kind == "mulch":
            crease = walk(at, cmath.rect(1, between(0, 7)), between(60, 500), 0.08)
            stroke(pen, crease, between(2, 9), toned(base, 0.9))
        else:
            blot(pen, at, 2 + 14 * random.random() ** 4, toned(base, 0.45))
    return picture


def leaf(pen: ImageDraw.ImageDraw, stalk: complex, heading: complex, length: float) -> None:
    green = colour((85, 130), (0.45, 0.8), 0.3, 0.65)
    for splay in (-1.1, 1.1, 0):
        axis = heading / abs(heading) * cmath.rect(length, splay)
        rim = [
            complex(1 - math.cos(a), 0.75 * math.sin(a)) * (0.5 + 0.02 * (i % 2))
            for i, a in enumerate(np.linspace(0, math.tau, 41))
        ]
        outline = [stalk + z * axis for z in rim]
        pen.polygon([(z.real, z.imag) for z in outline], toned(green, 0.15), toned(green, 0.4))
        stroke(pen, [stalk, stalk + axis], 2, toned(green, 0.5))


def seedling(pen: ImageDraw.ImageDraw) -> list[complex]:
    """Draws one, and gives P1, P2 and P3."""
    length, share = between(130, 480), between(0.35, 0.62)
    p2 = complex(between(0.3, 0.7) * WIDTH, between(0.35, 0.65) * HEIGHT)
    down, bend = cmath.rect(1, between(0, math.tau)), math.radians(between(90, 175))
    p3 = p2 + down * length * share
    p1 = p2 + down * cmath.rect(length * (1 - share), bend * random.choice((-1, 1)))
    t = np.linspace(-share, 1 - share, 120)
    parabola = np.polyval(np.polyfit([-share, 0, 1 - share], [p3, p2, p1], 2), t)
    knee = np.interp(t, [-share, 0, 1 - share], [p3, p2, p1])
    axis = knee + (parabola - knee) * between(0.3, 1)
    girth = length * between(0.06, 0.15)
    radii = girth * np.interp(
        t, [-share, -share / 2, 1 - share], [between(0.6, 1), 1, between(0.35, 0.8)]
    )

    def roots() -> None:
        tan, fan, width = colour((20, 45), (0.2, 0.65), 0.3, 0.85), between(0.2, 0.7), between(2, 6)
        for _ in range(random.randint(10, 60)):
            start = axis[random.randint(0, 14)] + down * 1j * girth * between(-0.7, 0.7)
            heading = (axis[0] - axis[8]) * cmath.rect(1, random.gauss(0, fan))
            stroke(
                pen, walk(start, heading, length * between(0.6, 2), 0.13), width, toned(tan, 0.3)
            )

    def top() -> None:
        green, leafy = colour((55, 110), (0.4, 0.7), 0.4, 0.75), random.random() < 0.65
        for _ in range(random.randint(2, 5)):
            heading = (axis[-1] - axis[-8]) * cmath.rect(1, random.gauss(0, 0.45))
            path = walk(p1, heading, length * between(0.4, 1.1 + leafy), 0.04)
            stroke(pen, path, girth * between(0.2, 0.45), toned(green, 0.15))
            if leafy:
                leaf(pen, path[-1], path[-1] - path[-2], length * between(0.3, 0.7))

    def body() -> None:
        brown = np.array(colour((8, 35), (0.4, 0.75), 0.22, 0.55))
        young = np.array(colour((-5, 95), (0.35, 0.7), 0.4, 0.75))
        mixed = brown + (young - brown) * (t / between(0.05, 0.5) + 0.5).clip(0, 1)[:, None]
        for gain, narrowing in ((between(0.5, 1), 1), (1, 0.8), (between(1, 1.3), 0.35)):
            for at, radius, tone in zip(axis, radii, mixed * gain, strict=True):
                blot(pen, at, radius * narrowing, toned(tuple(tone), 0.04))
        for i in random.sample(range(int(120 * share)), random.randint(0, 22)):
            across = (axis[i + 1] - axis[i]) / abs(axis[i + 1] - axis[i]) * 1j * radii[i]
            scar = [axis[i] + across * side for side in (between(-1, 0), between(0.2, 1))]
            stroke(pen, scar, between(2, 5), toned(tuple(brown), 0.6))

    for part in random.sample((roots, top, body), 3):
        part()
    return [p1, p2, p3]


def main(out: Path, plants: int, seed: int) -> None:
    random.seed(seed)
    grain = np.random.default_rng(seed)
    for folder in ("images", "labels"):
        (out / "test" / folder).mkdir(parents=True)
    (out / "data.yaml").write_text("test: test/images\nnames: [seedling]\nkpt_shape: [3, 3]\n")
    for i in range(plants):
        picture = surface()
        xy = np.array([(z.real, z.imag) for z in seedling(ImageDraw.Draw(picture))])
        xy /= (WIDTH, HEIGHT)
        pixels = np.array(picture.reduce(2).filter(ImageFilter.GaussianBlur(between(0, 1.3))))
        pixels = pixels * between(0.7, 1.25) + grain.normal(0, between(1, 9), pixels.shape)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(out / f"test/images/{i}.jpg")
        box = [*(xy.min(0) + xy.max(0)) / 2, *np.ptp(xy, axis=0) + 0.04]
        numbers = [0, *box, *(value for x, y in xy for value in (x, y, 2))]
        (out / f"test/labels/{i}.txt").write_text(" ".join(map(str, numbers)) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
