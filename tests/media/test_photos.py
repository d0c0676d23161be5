import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from berrysight import BerrysightError
from berrysight.media.photos import load_photo, photo_size
from berrysight.media.resize import fit, warp

UPRIGHT = np.zeros((64, 96, 3), np.uint8)
UPRIGHT[:32, :48], UPRIGHT[:32, 48:], UPRIGHT[32:, :48] = (
    (220, 30, 30),
    (30, 200, 30),
    (30, 30, 210),
)
# How each EXIF orientation stores an upright picture, from the TIFF specification.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.transpose(1, 0, 2),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(UPRIGHT, -1),
}


def assert_upright(rgb):
    assert rgb.shape == UPRIGHT.shape and rgb.dtype == np.uint8
    assert np.abs(rgb.astype(int) - UPRIGHT).mean() < 6


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_gives_the_upright_picture(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[274] = orientation
    Image.fromarray(STORED[orientation]).save(path, exif=exif)
    photo = load_photo(path)
    assert_upright(photo.rgb)
    assert (photo.width, photo.height) == photo_size(path) == (96, 64)
    with Image.open(path) as image:
        assert_upright(load_photo(image).rgb)


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("CMYK", "a.JPG"), ("P", "a.PNG")])
def test_colour_modes(tmp_path, mode, name):
    image = Image.fromarray(UPRIGHT)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name)
    assert_upright(load_photo(tmp_path / name).rgb)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bits_are_scaled(tmp_path, suffix):
    deep = UPRIGHT.astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / f"rgb.{suffix}"), deep[..., ::-1])
    cv2.imwrite(str(tmp_path / f"grey.{suffix}"), deep[..., 0])
    assert_upright(load_photo(tmp_path / f"rgb.{suffix}").rgb)
    assert (load_photo(tmp_path / f"grey.{suffix}").rgb == UPRIGHT[..., :1]).all()


def test_heic(request):
    assert_upright(load_photo(request.path.parent / "quadrants.heic").rgb)


def test_two_frame_mpo_and_trailing_bytes(tmp_path):
    path = tmp_path / "DJI_1.JPG"
    Image.fromarray(UPRIGHT).save(
        path, "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]
    )
    path.write_bytes(path.read_bytes() + b"trailer" * 50)
    assert_upright(load_photo(path).rgb)


def test_a_large_jpeg_is_decoded_small_but_keeps_its_size(tmp_path):
    Image.new("RGB", (4000, 3000)).save(tmp_path / "a.jpg")
    photo = load_photo(tmp_path / "a.jpg", 640)
    assert (photo.rgb.shape, photo.width, photo.height) == ((750, 1000, 3), 4000, 3000)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_200, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + file.getvalue()[24:29]
    data = (
        file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.getvalue()[33:]
    )
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(BerrysightError, match="260 megapixels"):
        load_photo(tmp_path / "a.png")


@pytest.mark.parametrize(
    "array", [np.zeros((3, 64, 64), np.uint8), np.zeros((8, 8, 3)), np.zeros(0)]
)
def test_a_wrong_array_is_named(array):
    with pytest.raises(BerrysightError, match="expected"):
        load_photo(array)


def centroid(grey):
    ys, xs = np.indices(grey.shape) + 0.5
    return np.array([(xs * grey).sum(), (ys * grey).sum()]) / grey.sum()


def blob(x, y, sigma):
    ys, xs = np.indices((601, 803)) + 0.5
    return (
        (np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / 2 / sigma**2) * 255)
        .astype(np.uint8)[..., None]
        .repeat(3, 2)
    )


@given(st.floats(0.12, 3), st.floats(0, 360))
def test_warp_puts_a_blob_where_the_matrix_says(scale, turn):
    matrix = cv2.getRotationMatrix2D((0, 0), turn, scale)
    matrix[:, 2] = (30.3, 33.6) - matrix[:, :2] @ (400.2, 290.7)
    view = warp(blob(400.2, 290.7, 4 / scale), matrix, (64, 64))
    assert centroid(view[..., 0].astype(float)) == pytest.approx([30.3, 33.6], abs=0.08)


def test_shrinking_does_not_alias():
    stripes = np.zeros((1200, 1600, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(fit(stripes, 330).astype(int) - 100).max() <= 2
