import json
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import settings

from berrysight import Scout
from berrysight.cli.main import main
from berrysight.core.detections import Detections
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.media.photos import save_jpeg
from berrysight.runtime import builds
from berrysight.sim.beds import draw_bed, write_beds

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builds, "user_cache_path", lambda name: tmp_path_factory.getbasetemp())
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real photos are not part of the repository (expected in ../shared/data)")
    return folder


@pytest.fixture(scope="session")
def scout():
    return Scout()


@pytest.fixture(scope="session")
def bed():
    rgb, truth = draw_bed(1, (960, 640), objects=10)
    return SimpleNamespace(rgb=rgb, truth=truth)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        lines = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else None
        return SimpleNamespace(status=stop.value.code, out=out, err=err, lines=lines)

    return run


@pytest.fixture(scope="session")
def beds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("beds")
    write_beds(folder, 16, (192, 192), objects=2)
    return folder


@pytest.fixture(scope="session")
def sticks(tmp_path_factory):
    """Bent sticks with a white, a red and a black joint."""
    folder, samples = tmp_path_factory.mktemp("sticks"), []
    for i in range(32):
        rng = np.random.default_rng(i)
        z = np.array([-17j, rng.uniform(-14, 14), 17j]) * np.exp(1j * rng.uniform(0, 7))
        points = (np.column_stack([z.real, z.imag]) + rng.uniform(26, 38, 2)).astype(np.int32)
        rgb = np.full((64, 64, 3), rng.integers(90, 140), np.uint8)
        cv2.polylines(rgb, [points], False, (40, 200, 40), 3)
        for point, colour in zip(points.tolist(), [(255,) * 3, (255, 0, 0), (0,) * 3], strict=True):
            cv2.circle(rgb, point, 4, colour, -1)
        save_jpeg(rgb, folder / f"{i}.jpg")
        box, keypoints = (
            [*points.min(0) - 5, *points.max(0) + 5],
            np.column_stack([points + 0.5, [2] * 3]),
        )
        labels = Detections.labels(box, [0], keypoints, 3)
        samples.append(Sample(folder / f"{i}.jpg", 64, 64, labels, "train" if i % 4 else "val"))
    return Dataset(("stick",), samples, ("P1", "P2", "P3"), (0, 1, 2))
