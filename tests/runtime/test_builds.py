import os

import pytest

from berrysight import Scout
from berrysight.runtime import builds, engines


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(builds, "user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache" / "openvino"


def test_a_second_start_compiles_nothing_and_finds_the_same(cache, bed, monkeypatch):
    first = Scout(device="openvino")(bed.rgb).to_dict()
    monkeypatch.setattr(type(engines.openvino_core()), "compile_model", None)
    assert Scout(device="openvino")(bed.rgb).to_dict() == first


def test_a_damaged_or_unwritable_cache_changes_no_result(cache, bed):
    cache.parent.write_text("a file where the folder should be")
    first = Scout(device="openvino")(bed.rgb).to_dict()
    cache.parent.unlink()
    Scout(device="openvino")(bed.rgb)
    kept = list(cache.iterdir())
    for path in kept:
        content = bytearray(path.read_bytes())
        content[10_000:200_000] = bytes(190_000)
        path.write_bytes(content)
    assert kept and Scout(device="openvino")(bed.rgb).to_dict() == first
    assert all(map(builds.recall, kept))


def test_the_longest_unused_builds_make_room(cache, monkeypatch):
    monkeypatch.setattr(builds, "MOST_BYTES", 2500)
    a, b, c = map(builds.build_path, "abc")
    for age, path in enumerate((a, b)):
        builds.keep(path, bytes(1000))
        os.utime(path, (age, age))
    builds.recall(a)
    builds.keep(c, bytes(1000))
    assert set(cache.iterdir()) == {a, c}
