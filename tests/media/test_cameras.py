import time
from functools import partial

import cv2
import numpy as np
import pytest

from berrysight.media.cameras import CameraLost, LiveCamera, opencv_frames


def test_a_video_file_gives_rgb_frames_and_is_lost_at_its_end(tmp_path):
    path = str(tmp_path / "a.avi")
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
    for _ in range(20):
        video.write(np.full((48, 64, 3), (0, 0, 250), np.uint8))
    video.release()
    camera = LiveCamera(partial(opencv_frames, path, (64, 48)))
    assert camera.newest(10).rgb[5, 5].tolist() == pytest.approx([250, 0, 0], abs=6)
    with pytest.raises(CameraLost):
        for _ in range(40):
            camera.newest(10)
    camera.close()


def test_only_the_newest_frame_is_given_and_a_dropped_camera_is_reopened():
    opened, drained = [], []

    def source():
        opened.append(True)
        if len(opened) == 1:
            raise RuntimeError("unplugged")
        yield from (np.full((2, 2, 3), i, np.uint8) for i in range(50))
        drained.append(True)
        time.sleep(1)

    camera = LiveCamera(source)
    with pytest.raises(CameraLost, match="unplugged"):
        camera.newest(10)
    while not drained:
        time.sleep(0.01)
    frame = camera.newest(0)
    assert frame.rgb[0, 0, 0] == 49 and frame.time_s <= time.monotonic()
    camera.close()
