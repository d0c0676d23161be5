"""Finds photos that are copies or near-copies: mirrored, brightened, blurred or re-encoded."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from berrysight.core.names import natural_key
from berrysight.core.threads import map_ahead
from berrysight.media.batch import load_or_name
from berrysight.media.resize import fit

_SIDE, _BAND = 32, 12  # a 32 px thumbnail's lowest 12 x 12 frequencies
_MIN_CORRELATION = 0.85
THUMBNAIL, _MIN_AGREEMENT = 64, 0.45
_NEIGHBOURS, _MOST_TRIED = 12, 200
_ORDERS = np.arange(_BAND)
# Photos share their broad layout far more often than their detail, so detail is weighted up.
_WEIGHTS = np.hypot(_ORDERS[:, None], _ORDERS).astype(np.float32)
# Mirroring a picture only negates its odd frequencies.
_MIRRORS = np.array(
    [np.outer(down**_ORDERS, across**_ORDERS).ravel() for down in (1, -1) for across in (1, -1)],
    np.float32,
)


class Fingerprint(NamedTuple):
    spectrum: np.ndarray  # a unit vector that brightness and colour barely move; 0 if blank
    thumbnail: np.ndarray


def fingerprint(rgb: np.ndarray) -> Fingerprint:
    grey = cv2.cvtColor(fit(rgb, 2 * THUMBNAIL), cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    ranks = cv2.equalizeHist(cv2.resize(thumbnail, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))
    spectrum = (cv2.dct(ranks.astype(np.float32))[:_BAND, :_BAND] * _WEIGHTS).ravel()
    return Fingerprint(spectrum / max(float(np.linalg.norm(spectrum)), 1.0), thumbnail)


def fingerprints(paths: Sequence[Path]) -> list[Fingerprint]:
    photos = map_ahead(lambda path: fingerprint(load_or_name(path, THUMBNAIL).rgb), paths)
    return [future.result() for _, future in photos]


def copies(prints: Sequence[Fingerprint]) -> list[tuple[int, int]]:
    """Index pairs (i < j) of the same picture, at most a dozen from each photo."""
    spectra = np.array([p.spectrum for p in prints])
    sizes = np.abs(spectra)  # their product bounds the correlation under every mirroring
    pairs: list[tuple[int, int]] = []
    for start in range(0, len(prints), 256):
        for row, bound in enumerate(sizes[start : start + 256] @ sizes[start:].T):
            i = start + row
            near = i + 1 + np.flatnonzero(bound[row + 1 :] > _MIN_CORRELATION)
            if len(near) > _MOST_TRIED:
                near = near[np.argpartition(-bound[near - start], _MOST_TRIED)[:_MOST_TRIED]]
            alike = near[(spectra[near] @ (_MIRRORS * spectra[i]).T).max(1) > _MIN_CORRELATION]
            pairs += [(i, int(j)) for j in alike[:_NEIGHBOURS]]
    return pairs


def overlapping_neighbours(
    paths: Sequence[Path], prints: Sequence[Fingerprint]
) -> list[tuple[int, int]]:
    """Index pairs of photos that are next in name order and show one scene, shifted."""
    order = sorted(range(len(paths)), key=lambda i: natural_key(paths[i].name))
    neighbours = ((min(pair), max(pair)) for pair in zip(order, order[1:], strict=False))
    return [(i, j) for i, j in neighbours if _shifted(prints[i].thumbnail, prints[j].thumbnail)]


def _shifted(a: np.ndarray, b: np.ndarray) -> bool:
    a, b = (
        cv2.GaussianBlur(t.astype(np.float32), (0, 0), 0.8) - cv2.blur(t, (7, 7)) for t in (a, b)
    )
    dx, dy = np.round(cv2.phaseCorrelate(a, b)[0]).astype(int).clip(-THUMBNAIL // 2, THUMBNAIL // 2)
    end = THUMBNAIL
    a = a[max(-dy, 0) : end - max(dy, 0), max(-dx, 0) : end - max(dx, 0)]
    b = b[max(dy, 0) : end + min(dy, 0), max(dx, 0) : end + min(dx, 0)]
    # Signs, so that one strong edge, such as a black border, does not make a match.
    return float((np.sign(a) * np.sign(b) * (np.abs(a) > 1)).mean()) > _MIN_AGREEMENT
