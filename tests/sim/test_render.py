import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berrysight.core.geometry import bend_deg
from berrysight.datasets.formats import read_dataset
from berrysight.sim.looks import LOOKS
from berrysight.sim.paint import paint
from berrysight.sim.scenes import Booth, Standing
from berrysight.sim.textures import Textures


def test_render_is_seeded_and_readable(cli, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert (
            cli(
                "data", "render", tmp_path / name, "--plants", 19, "--per-image", 2, "--seed", seed
            ).status
            == 0
        )
    a, b, c = (read_dataset(tmp_path / name) for name in "abc")
    assert not a.problems and a.flip_idx == (0, 1, 2) and a.keypoints == ("P1", "P2", "P3")
    assert [len(a.split(name)) for name in ("train", "val", "test")] == [7, 2, 1]
    assert sum(len(sample.labels) for sample in a.samples) == 19
    pictures = [[sample.path.read_bytes() for sample in d.samples] for d in (a, b, c)]
    assert pictures[0] == pictures[1] != pictures[2]
    assert cli("data", "render", tmp_path / "a", "--plants", 1).status == 2


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.floats(90, 170), st.floats(0, 360))
def test_the_truth_lies_on_the_painted_plant(seed, bend, azimuth):
    rng, look = np.random.default_rng(seed), LOOKS["wide"]
    booth = Booth.build(rng, look, Textures(), (320, 240), 150, 0)
    standing = Standing.load(rng, look, Textures(), bend)
    assert bend_deg(standing.plant.keypoints) == pytest.approx(bend)
    pose = booth.pose(standing, azimuth)
    layer = paint(standing.plant, pose, booth.light)
    xs, ys = (pose.project(standing.plant.keypoints) - (layer.x, layer.y)).astype(int).T
    assert layer.rgba[ys, xs, 3].min() > 200
    for facing, sign in ((0, 1), (180, -1)):
        x = booth.pose(standing, facing).project(standing.plant.keypoints)[:, 0]
        assert bend > 140 or sign * (x[1] - (x[0] + x[2]) / 2) > 0


def test_the_evaluation_look_shares_no_bark_or_ground_with_training():
    wide, frozen = LOOKS["wide"], LOOKS["evaluation"]
    assert not {*wide.barks, *wide.grounds} & {*frozen.barks, *frozen.grounds}
