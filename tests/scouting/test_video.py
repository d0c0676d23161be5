import struct
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from berrysight.core.detections import Detections
from berrysight.core.geometry import areas
from berrysight.media import videos
from berrysight.media.videos import Recording, Stream, VideoFile, recordings
from berrysight.runtime.tiles import Looked
from berrysight.scouting.motion import CameraMotion
from berrysight.scouting.tracks import MAX_TRACKS, Tracker
from berrysight.scouting.video import count_frames
from berrysight.sim.beds import draw_bed
from berrysight.sim.pans import pan


@pytest.fixture(scope="module")
def row():
    parts = [draw_bed(seed, (640, 360), objects=8) for seed in range(2)]
    moved = [
        truth.warped(np.array([[1, 0, 640 * i], [0, 1, 0]])) for i, (_, truth) in enumerate(parts)
    ]
    return np.hstack([rgb for rgb, _ in parts]), Detections.concatenate(moved)


@pytest.fixture(scope="module")
def frames(row):
    return [frame for frame, _ in pan(row[0], 640, seed=3)]


def film(path, frames):
    with closing(VideoFile(path, 30)) as file:
        for frame in frames:
            file.write(frame)
    return path


@pytest.mark.parametrize("seed", range(3))
def test_hidden_flickering_fruit_counts_once_through_stops_and_reversals(row, seed):
    (rgb, truth), rng = row, np.random.default_rng(seed)
    tracker, motion = Tracker([0.3] * 5, (400, 360)), CameraMotion()
    shots = list(pan(rgb, 400, seed))
    for number, (frame, matrix) in enumerate(shots + shots[::-1]):  # there, and all the way back
        moved = truth.warped(matrix)
        seen = moved.clipped(0, 0, 400, 360)
        seen.xyxy[:] += rng.normal(0, 1, seen.xyxy.shape)
        seen = Detections(
            seen.xyxy,
            (seen.class_ids + (rng.random(len(seen)) < 0.2)) % 5,
            seen.scores,
            seen.keypoints,
        )
        shown = (number // 12 + np.arange(len(seen))) % 4 > 0
        tracker.update(
            seen[shown & (areas(seen.xyxy) > 0.5 * areas(moved.xyxy))], motion.follow(frame)
        )
    assert tracker.counts().tolist() == np.bincount(truth.class_ids).tolist()
    assert tracker.views == pytest.approx(1280 / 400, abs=0.2)


def test_a_long_row_is_counted_with_a_bounded_number_of_tracks():
    tracker, xs = Tracker([0.3], (640, 640)), np.arange(0, 60_000, 40.0)
    corners = np.array([(x, y) for x in xs for y in (100, 250, 400, 550)]) + np.random.default_rng(
        0
    ).uniform(0, 9, (6000, 2))
    for left in range(-640, 60_100, 120):
        near = corners[(corners[:, 0] > left) & (corners[:, 0] < left + 620)] - (left, 0)
        found = Detections.labels(np.hstack([near, near + 20]), [0] * len(near))
        tracker.update(found, np.array([[1, 0, -120.0], [0, 1, 0]]))
    assert tracker.counts().tolist() == [6000] and len(tracker._tracks) <= MAX_TRACKS


def test_chapters_are_one_video_and_the_cameras_litter_is_passed_over(
    cli, tmp_path, scout, row, frames
):
    folder, half = tmp_path / "North" / "DCIM" / "100GOPRO", len(frames) // 2
    film(folder / "GX010007.MP4", frames[:half])
    film(folder / "GX020007.MP4", frames[half:])
    for litter in ("GL010007.LRV", "GX010007.THM"):
        (folder / litter).write_bytes((folder / "GX010007.MP4").read_bytes())
    result = cli("scout", *folder.iterdir(), "--json", "--out", tmp_path / "out", "--annotate")
    (line,) = result.lines
    assert (result.status, line["frames"], line["block"]) == (0, len(frames), "North")
    stills = [scout(part).counts for part in np.hsplit(row[0], 2)]
    assert sum(line["counts"].values()) == pytest.approx(
        sum(sum(s.values()) for s in stills), abs=2
    )
    assert line["counts"]["ripe"] == sum(still["ripe"] for still in stills) > 0
    assert line["photos"] == pytest.approx(2, abs=0.2)
    assert Recording((tmp_path / "out" / line["picture"],)).length()[0] == len(frames)


def test_chapter_names():
    names = [
        "GH020001.MP4",
        "GH010002.MP4",
        "GH010001.MP4",
        "GP010003.MP4",
        "GOPR0003.MP4",
        "a.mp4",
    ]
    joined = [[file.name for file in video.files] for video in recordings(map(Path, names))]
    assert joined == [[names[2], names[0]], [names[1]], [names[4], names[3]], ["a.mp4"]]


def test_a_turned_video_is_upright_and_has_its_date(cli, tmp_path, frames):
    path = film(tmp_path / "a.mp4", [np.rot90(frames[0]).copy()] * 5)
    data = bytearray(path.read_bytes())
    quarter = struct.pack(">9i", 0, 1 << 16, 0, -(1 << 16), 0, 0, 0, 0, 1 << 30)
    at = data.rindex(b"tkhd") + 44
    data[at : at + 36] = quarter
    struct.pack_into(">I", data, data.rindex(b"mvhd") + 8, 2_082_844_800 + 1_809_259_200)
    path.write_bytes(data)
    first = next(Recording((path,)).frames())
    assert first.shape == frames[0].shape and cv2.absdiff(first, frames[0]).mean() < 8
    assert cli("scout", path, "--json").lines[0]["date"] == "2027-05-02"


def test_broken_videos_are_named(cli, tmp_path, frames):
    whole = film(tmp_path / "whole.avi", frames[:60]).read_bytes()
    (tmp_path / "half.avi").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.mp4").write_text("hello")
    result = cli("scout", tmp_path, "--json")
    assert result.status == 1 and ["error" in line for line in result.lines] == [True, True, False]


def test_a_stream_that_drops_and_returns_at_another_size_counts_once(cli, monkeypatch, scout, row):
    still, sizes = row[0][:, :640], iter([(640, 360), (1280, 720)])

    def camera(address, size):
        size = next(sizes, None)
        for _ in range(30 if size else 0):
            yield cv2.resize(still, size)
            videos.time.sleep(0.02)

    monkeypatch.setattr(videos, "opencv_frames", camera)
    monkeypatch.setattr(videos, "_GIVE_UP_S", 2)
    result = cli("scout", "rtsp://me:secret@camera.invalid/row?key=secret", "--json")
    assert result.lines[0]["counts"]["ripe"] == scout(still).counts["ripe"] > 0
    assert "secret" not in result.out + result.err + str(Stream("http://a:se@cret@b/c"))


def test_a_fruit_that_is_sometimes_boxed_twice_counts_once():
    tracker, step = Tracker([0.3], (640, 640)), np.array([[1.0, 0, 4], [0, 1, 0]])
    for i in range(40):
        skin, with_calyx = np.array([[100, 110, 120, 130], [98, 100, 122, 134]]) + [4 * i, 0] * 2
        boxes = [skin, with_calyx] if i % 3 == 0 else [skin]
        tracker.update(Detections.labels(boxes, [0] * len(boxes)), step)
    assert tracker.counts().tolist() == [1]


@pytest.mark.parametrize(("speed", "most_looks"), [(0, 15), (5, 22), (14, 34)])
def test_few_frames_are_looked_at_yet_fruit_at_both_ends_counts(
    scout, row, monkeypatch, speed, most_looks
):
    shots = {left: row[0][:, left : left + 400].copy() for left in (speed * i for i in range(60))}
    lefts, end, looks = {id(rgb): left for left, rgb in shots.items()}, speed * 59 + 400, []
    xs = [2 * speed + 3, end / 2, end - 2 * speed - 23]  # the outer two show in three frames only
    truth = Detections.labels([[x, 100, x + 20, 120] for x in xs], [0, 1, 2])

    def look(photo, _):
        looks.append(left := lefts[id(photo.rgb.base)])
        found = truth.warped(np.array([[1, 0, -left], [0, 1, 0]]))
        return Looked(found[(found.xyxy[:, 0] >= 0) & (found.xyxy[:, 2] <= 400)], 1, True)

    monkeypatch.setattr(scout.detector, "look", look)
    result = count_frames(scout.detector, (shots[speed * i] for i in range(60)))
    assert list(result.counts.values()) == [1, 1, 1, 0, 0]
    assert result.frames == 60 and len(looks) <= most_looks
