import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from berrysight.core.detections import Detections
from berrysight.datasets.augment import augment
from berrysight.datasets.dataset import Sample, class_counts
from berrysight.datasets.formats import read_dataset
from berrysight.datasets.split import group_ids, share_out
from berrysight.media.photos import load_photo
from berrysight.sim.beds import draw_bed, write_beds
from berrysight.sim.render import RenderOptions, render_dataset


@pytest.fixture
def beds(tmp_path):
    write_beds(tmp_path / "beds", 12, (320, 240), objects=5)
    return tmp_path / "beds"


def plant_copy(beds):
    with Image.open(beds / "train/images/bed_0.jpg") as image:
        copy = ImageEnhance.Brightness(ImageOps.mirror(image)).enhance(1.4).resize((400, 300))
    copy.save(beds / "val/images/copy.jpg", quality=50)
    (beds / "val/labels/copy.txt").write_text("0 .5 .5 .2 .2")


def test_check_lists_every_problem_in_one_pass(cli, beds, tmp_path):
    assert cli("data", "check", beds, "--json").lines[0]["problems"] == []
    plant_copy(beds)
    (beds / "train/labels/bed_1.txt").write_text("0 .5 .5 .2 .2\n9 .5 .5 .1 .1\n0 .5 .5 .2 .2\nx")
    photo = beds / "train/images/bed_2.jpg"
    photo.write_bytes(photo.read_bytes()[:3000])
    result = cli("data", "check", beds, "--json", "--out", tmp_path / "sheets")
    places = {(Path(p["file"]).name, p["line"]) for p in result.lines[0]["problems"]}
    assert places == {
        ("bed_1.txt", 2),
        ("bed_1.txt", 4),
        ("bed_1.jpg", None),
        ("bed_2.jpg", None),
        ("copy.jpg", None),
    }
    assert result.status == 1 and result.lines[0]["images"] == 13
    assert len(list((tmp_path / "sheets").glob("*.jpg"))) == 5
    assert cli("data", "convert", beds, tmp_path / "out", "--to", "coco").status == 1


def test_eval_says_when_a_split_leaks_and_split_mends_it(cli, beds, tmp_path):
    plant_copy(beds)
    assert "leaks: 1 of" in cli("eval", "sgsnet-lite", beds).err
    for seed in range(4):
        assert cli("data", "split", beds, tmp_path / str(seed), "--seed", seed).status == 0
        splits = {s.path.name: s.split for s in read_dataset(tmp_path / str(seed)).samples}
        assert len(splits) == 13 and splits["copy.jpg"] == splits["bed_0.jpg"]
        assert set(splits.values()) == {"train", "val", "test"}


def test_neighbouring_frames_and_related_names_are_grouped(tmp_path):
    row = draw_bed(0, (900, 300), 12)[0]
    pictures = {f"IMG_{i}.jpg": row[:, 90 * i : 90 * i + 400] for i in (0, 1, 2)}
    names = [
        "x_jpg.rf." + "a" * 32,
        "x_jpg.rf." + "b" * 32,
        "v_mp4-1",
        "v_mp4-90",
        "row7_a",
        "row7_b",
        "alone",
    ]
    pictures |= {f"{name}.jpg": draw_bed(i, (400, 300), 4)[0] for i, name in enumerate(names, 1)}
    for name, rgb in pictures.items():
        Image.fromarray(rgb).save(tmp_path / name)
    samples = [Sample(tmp_path / name, 400, 300, Detections.labels()) for name in pictures]
    assert group_ids(samples, r"row\d+").tolist() == [0, 0, 0, 1, 1, 2, 2, 3, 3, 4]


def test_shares_hold_for_each_class_even_a_rare_one():
    rng = np.random.default_rng(0)
    classes = [rng.choice(3, rng.integers(1, 6), p=(0.8, 0.17, 0.03)) for _ in range(400)]
    samples = [Sample(Path(), 9, 9, Detections.labels([[0, 0, 1, 1]] * len(c), c)) for c in classes]
    groups = rng.integers(0, 200, 400)
    parts = share_out(samples, groups, (7, 2, 1), seed=0)
    counts = class_counts(samples, 3)
    for part, share in enumerate((0.7, 0.2, 0.1)):
        assert counts[parts == part].sum(0) / counts.sum(0) == pytest.approx([share] * 3, abs=0.04)
    assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
    assert (parts != share_out(samples, groups, (7, 2, 1), seed=1)).any()


def test_augment_touches_only_train_and_labels_follow_the_pixels(cli, beds, tmp_path):
    assert cli("data", "augment", beds, tmp_path / "more").status == 0
    dataset = read_dataset(tmp_path / "more")
    assert (len(dataset.split("train")), len(dataset.split("val"))) == (9 * 7, 3)
    for sample in dataset.split("train"):
        for x0, y0, x1, y1 in sample.labels.xyxy[sample.labels.class_ids == 4].astype(int):
            red, green, _ = load_photo(sample.path).rgb[y0:y1, x0:x1].mean((0, 1))
            assert red > 1.1 * green


def test_prelabel_ranks_copies_and_spares_a_persons_labels(cli, beds, tmp_path):
    photos = shutil.copytree(beds / "val/images", tmp_path / "photos")
    Image.new("RGB", (320, 240)).save(photos / "blank.tif")
    (photos / "bed_3.json").write_text("mine")
    result = cli("data", "prelabel", photos, "--out", tmp_path / "todo", "--json")
    assert [Path(line["copy"]).name for line in result.lines][-1] == "0003_blank.jpg"
    assert (photos / "bed_3.json").read_text() == "mine"

    first = Path(result.lines[0]["copy"]).with_suffix(".json")
    document = json.loads(first.read_text())
    document["shapes"].pop()
    first.write_text(json.dumps(document))
    assert cli("data", "prelabel", photos, "--out", tmp_path / "todo").status == 2
    unchecked = [problem.file for problem in read_dataset(tmp_path / "todo").problems]
    assert len(unchecked) == 2 and first not in unchecked


@pytest.mark.parametrize("flip_idx", [None, (0, 1, 2)])
def test_augment_reflects_keypoints_only_with_flip_idx(tmp_path, flip_idx):
    drawn = render_dataset(tmp_path / "drawn", RenderOptions(1, shares=(1, 0, 0)))
    more = augment(replace(drawn, flip_idx=flip_idx), tmp_path / "more", "sgsnet")
    mirrored = [s.labels.keypoints[0, :, 0] for s in more.samples if "mirror" in s.path.name]
    expected = [640 - drawn.samples[0].labels.keypoints[0, :, 0]] if flip_idx else []
    assert len(mirrored) == len(expected) and np.allclose(mirrored, expected)
