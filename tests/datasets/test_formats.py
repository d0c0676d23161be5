import itertools
import json
import random
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from berrysight.core.detections import Detections
from berrysight.core.errors import UsageError
from berrysight.datasets.dataset import Dataset, Sample
from berrysight.datasets.formats import WRITERS, read_dataset, write_dataset

YAML = "train: images\nnames: [flower, ripe]\n"
POSE = YAML + "kpt_shape: [3, 3]\n"
BOX = [[40, 25, 120, 75]]


def folder(root, files):
    """Photos are 200x100."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (200, 100)).save(path, "JPEG")
        else:
            path.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
    return read_dataset(root)


def yolo(root, rows, description=YAML):
    return folder(root, {"data.yaml": description, "images/a.jpg": None, "labels/a.txt": rows})


def boxes(dataset):
    return np.vstack([s.labels.xyxy for s in dataset.require_sound().samples]).round(2).tolist()


@pytest.mark.parametrize(
    "rows",
    [
        "1 0.4 0.5 0.4 0.5",
        "\ufeff\r\n1.0\t0,4  0,5\t0,4 0,5 \r\n\r\n",
        "1 .2 .25 .6 .25 .6 .75 .3 .7",
        "1 .2 .25 .6 .25 .6 .75 .3 .7 .2 .5",
    ],
)
def test_yolo_rows_as_people_save_them(tmp_path, rows):
    dataset = yolo(tmp_path, rows)
    assert boxes(dataset) == BOX and dataset.samples[0].labels.class_ids.tolist() == [1]


@pytest.mark.parametrize(
    ("row", "description", "message", "is_error"),
    [
        ("1 .2 .2 1.002 .2 .5 .9", YAML, "clipped", False),
        ("1 340 20 50 50", YAML, "probably in pixels", True),
        ("2 .5 .5 .2 .2", YAML, "class 2", True),
        ("1 .5 nan .2 .2", YAML, "not a number", True),
        ("1 .5 .5 .2 .2" + " .5 .5" * 3, POSE, "[3, 2] would fit", True),
        ("1 .5 .5 .2 .2" + " .5 .5 2" * 3, YAML, "kpt_shape to [3, 3]", True),
    ],
)
def test_yolo_problems_have_a_file_and_line(tmp_path, row, description, message, is_error):
    (problem,) = yolo(tmp_path, f"\n{row}\n", description).problems
    assert (problem.file.name, problem.line, problem.is_error) == ("a.txt", 2, is_error)
    assert message in problem.message


def test_kpt_shape_decides_what_eleven_columns_are(tmp_path):
    dataset = yolo(tmp_path, "0 .4 .5 .4 .5 .3 .3 .4 .5 0 0", YAML + "kpt_shape: [3, 2]")
    assert boxes(dataset) == BOX and dataset.flip_idx is None
    assert dataset.samples[0].labels.keypoints.round(2).tolist() == [
        [[60, 30, 2], [80, 50, 2], [0, 0, 0]]
    ]


@pytest.mark.parametrize(
    "paths",
    [
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images",
        "path: /content/sets/x\ntrain: train/images\nval: valid/images\ntest:",
        "train: C:\\Users\\me\\x\\train\\images\nval: C:\\Users\\me\\x\\valid\\images",
        "Train: train.txt\nValidation: valid",
    ],
)
def test_yolo_paths_are_found_beside_the_yaml(tmp_path, paths):
    files = {
        "data.yaml": paths + "\nnames:\n  1: no\n  0: '01'\n",
        "train.txt": "data/train/images/a.jpg\n",
    }
    for split in ("train", "valid"):
        files |= {f"{split}/images/a.jpg": None, f"{split}/labels/a.txt": "1 0.4 0.5 0.4 0.5"}
    dataset = folder(tmp_path, files)
    assert [s.split for s in dataset.samples] == ["train", "val"] and boxes(dataset) == BOX * 2
    assert dataset.classes == ("01", "no")


def test_paths_not_found_are_listed(tmp_path):
    (problem,) = yolo(tmp_path, "", "val: ../valid/images\nnames: [a]").problems
    assert problem.is_error and str(tmp_path / "valid/images") in problem.message


def test_empty_missing_and_orphan_label_files(tmp_path):
    files = {"images/b.jpg": None, "labels/c.txt": "", "images/a.jpg": None, "labels/a.txt": ""}
    dataset = folder(tmp_path, {"data.yaml": YAML, **files})
    assert [s.path.name for s in dataset.split("train")] == ["a.jpg"]
    assert [(p.file.name, p.is_error) for p in dataset.problems] == [
        ("b.jpg", False),
        ("c.txt", False),
    ]


def test_cvat_yolo_1_1(tmp_path):
    files = {
        "obj.names": "flower\nripe\n",
        "obj_train_data/a.jpg": None,
        "obj_train_data/a.txt": "1 .4 .5 .4 .5",
    }
    dataset = folder(tmp_path, files | {"train.txt": "data/obj_train_data/a.jpg"})
    assert boxes(dataset) == BOX and dataset.samples[0].split == "train"


def voc(name="ripe", size=(0, 0)):
    return f"""<annotation><filename>old name.jpg</filename>
    <size><height>{size[1]}</height><width>{size[0]}</width></size>
    <object><attributes><attribute><name>x</name></attribute></attributes>
    <bndbox><xmax>48.5</xmax><xmin>120</xmin><ymax> 75 </ymax><ymin>25</ymin></bndbox>
    <name>{name}</name></object></annotation>"""


def test_voc_from_cvat_with_loose_spelling(tmp_path):
    files = {"Annotations/a.xml": voc("Color Turning"), "Annotations/b.xml": voc("color_turning")}
    files |= {"JPEGImages/a.jpg": None, "JPEGImages/b.JPG": None}
    dataset = folder(
        tmp_path, files | {"ImageSets/Main/train.txt": "a\r\n", "ImageSets/Main/val.txt": "b"}
    )
    assert boxes(dataset) == [[48.5, 25, 120, 75]] * 2 and dataset.classes == ("Color Turning",)
    assert [s.split for s in dataset.samples] == ["train", "val"]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY x "xx">]><annotation>&x;</annotation>', "entities"),
        (voc(size=(100, 200)), "EXIF"),
        (voc()[:-20], "not valid XML"),
    ],
)
def test_voc_refusals(tmp_path, xml, message):
    problem = folder(tmp_path, {"a.xml": xml, "a.jpg": None}).problems[0]
    assert problem.is_error and message in problem.message


def test_coco_from_roboflow_matches_classes_by_name(tmp_path):
    def document(names):
        return {
            "categories": [{"id": 0, "name": "fruit"}]
            + [{"id": i, "name": n} for i, n in names.items()],
            "images": [{"id": 0, "file_name": "a.jpg", "width": 200, "height": 100}],
            "annotations": [{"image_id": 0, "category_id": 7, "bbox": [40, "25", 80, 50.0]}],
        }

    files = {
        "train/a.jpg": None,
        "train/_annotations.coco.json": document({1: "flower", 3: "young", 7: "ripe"}),
    }
    files |= {
        "valid/a.jpg": None,
        "valid/_annotations.coco.json": document({1: "Ripe", 7: "young"}),
    }
    dataset = folder(tmp_path, files)
    assert dataset.classes == ("flower", "young", "ripe") and boxes(dataset) == BOX * 2
    assert [(s.split, s.labels.class_ids[0]) for s in dataset.samples] == [("train", 2), ("val", 1)]


def shape(label, kind, points, group=None):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group}


POINTS = [
    shape("p3", "point", [[70, 70]]),
    shape("P1", "point", [[50, 30]]),
    shape("p2", "point", [[60, 50]]),
]
FOUR_CORNERS = shape("seedling", "rectangle", [[120, 75], [40, 75], [40, 25], [120, 25]], 1)
OVERLAPPING = shape("seedling", "rectangle", [[0, 0], [100, 100]], 2)


def test_labelme_points_are_ordered_by_name_and_given_to_the_box_that_holds_them(tmp_path):
    document = {"shapes": [*POINTS, FOUR_CORNERS], "imagePath": "..\\photos\\a.jpg"}
    dataset = folder(tmp_path, {"json/a.json": document, "photos/a.jpg": None})
    assert boxes(dataset) == BOX
    assert dataset.samples[0].labels.keypoints[0, :, 0].tolist() == [50, 60, 70]


def test_labelme_points_in_two_boxes_need_a_group(tmp_path):
    dataset = folder(
        tmp_path, {"a.json": {"shapes": [*POINTS, FOUR_CORNERS, OVERLAPPING]}, "a.jpg": None}
    )
    assert "ambiguous" in dataset.problems[0].message
    grouped = [point | {"group_id": 2} for point in POINTS]
    dataset = folder(tmp_path, {"a.json": {"shapes": [*grouped, FOUR_CORNERS, OVERLAPPING]}})
    assert dataset.samples[0].labels.keypoints[..., 2].tolist() == [[0, 0, 0], [2, 2, 2]]


def random_dataset(root, seed, k):
    rng, samples = np.random.default_rng(seed), []
    for i, (name, split) in enumerate(
        [("a", "train"), ("a", "train"), ("é 1.b", "train"), ("a", "val")]
    ):
        (path := root / str(i) / f"{name}.jpg").parent.mkdir()
        Image.new("RGB", (200 + i, 100)).save(path)
        n = rng.integers(i == 0, 4)
        xyxy = np.hstack([rng.uniform(0, 45, (n, 2)), rng.uniform(55, 100, (n, 2))])
        points = np.dstack([rng.uniform(1, 99, (n, k, 2)), rng.integers(0, 3, (n, k))])
        labels = Detections.labels(xyxy, rng.integers(0, 3, n), points * (points[..., 2:] > 0), k)
        samples.append(Sample(path, 200 + i, 100, labels, split))
    return Dataset(
        ("z <&>", "no", "草莓", "unused"),
        samples,
        ("tip", "base", "Knee")[:k],
        (1, 0, 2)[:k] or None,
    )


@pytest.mark.parametrize(("first", "second"), list(itertools.product(WRITERS, repeat=2)))
@settings(max_examples=5)
@given(st.integers(0, 10**6), st.sampled_from([0, 3]))
def test_a_round_trip_through_any_two_formats_keeps_everything(first, second, seed, k):
    with tempfile.TemporaryDirectory() as name:
        dataset = original = random_dataset(Path(name), seed, k)
        for step, to in enumerate((first, second)):
            write_dataset(dataset, Path(name, f"out{step}"), to)
            dataset = read_dataset(Path(name, f"out{step}"))
    assert not dataset.problems
    assert (dataset.classes, dataset.keypoints, dataset.flip_idx) == (
        original.classes,
        original.keypoints,
        original.flip_idx,
    )
    for a, b in zip(sorted(dataset.samples, key=lambda s: s.width), original.samples, strict=True):
        assert (a.path.name, a.split, a.labels.class_ids.tolist()) == (
            b.path.name,
            b.split,
            b.labels.class_ids.tolist(),
        )
        assert np.allclose(a.labels.xyxy, b.labels.xyxy, atol=0.01)
        assert np.allclose(a.labels.keypoints, b.labels.keypoints, atol=0.01)


SPLINTERS = [
    b"null",
    b"[]",
    b"{}",
    b"-1",
    b"1e999",
    b"NaN",
    b'""',
    b"true",
    b"\xff",
    b"\0",
    b"<",
    b":",
    b"\n",
    b" ",
    b"9" * 30,
]


@pytest.mark.parametrize("to", WRITERS)
def test_damaged_files_give_only_clean_errors(tmp_path, to):
    out, rng, errors = tmp_path / "out", random.Random(0), 0
    write_dataset(random_dataset(tmp_path, 1, 3), out, to)
    files = [
        path for path in sorted(out.rglob("*.*")) if path.suffix != ".jpg" and path.stat().st_size
    ]
    for _ in range(400):
        path = rng.choice(files)
        sound = path.read_bytes()
        words = list(re.finditer(rb'\[[^][]*\]|"[^"]*"|[\w.]+', sound))
        start, end = rng.choice(words).span()
        path.write_bytes(sound[:start] + rng.choice(SPLINTERS) + sound[end:] * (rng.random() < 0.9))
        try:
            errors += any(problem.is_error for problem in read_dataset(out).problems)
        except UsageError:
            errors += 1
        path.write_bytes(sound)
    assert errors > 100
