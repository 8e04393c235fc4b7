import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from thesis_ml.io import find_images, read_image
from thesis_ml.io.images import UnreadableImageError

CORNERS = np.array([[[250, 20, 20], [20, 200, 20]], [[20, 20, 250], [90, 90, 90]]], np.uint8)
PIXELS = CORNERS.repeat(32, axis=0).repeat(48, axis=1)
IMAGE = Image.fromarray(PIXELS)
GRAY = np.asarray(IMAGE.convert("L"))


def assert_pixels_close(actual, expected):
    assert actual.dtype == np.uint8 and actual.shape == (*expected.shape[:2], 3)
    assert np.abs(actual - np.atleast_3d(expected).astype(float)).mean() < 3


@pytest.mark.parametrize(
    "name",
    "RGB.JPG CMYK.jpeg L.jpg RGB.webp RGBA.webp RGB.PNG P.png RGBA.png LA.png L.png RGB.tif "  # noqa: SIM905
    "CMYK.TIFF P.tif LA.tif YCbCr.tif F.tif I.tif RGB.bmp P.gif".split(),
)
def test_read_image_supports_modes_and_formats(tmp_path, name):
    mode = name.partition(".")[0]
    (IMAGE.quantize(4) if mode == "P" else IMAGE.convert(mode)).save(tmp_path / name)
    expected = GRAY if mode in ("L", "LA", "F", "I") else PIXELS
    assert_pixels_close(read_image(tmp_path / name), expected)
    assert read_image(str(tmp_path / name), 24).shape == (16, 24, 3)


@pytest.mark.parametrize(("name", "byte_order"), [("a.png", "<"), ("a.tif", "<"), ("a.tif", ">")])
def test_read_image_scales_16_bit_values(tmp_path, name, byte_order):
    Image.fromarray((GRAY.astype(int) * 257).astype(f"{byte_order}u2")).save(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name)[..., 1], GRAY)


@pytest.mark.parametrize("mode", ["RGBA", "P", "RGB"])
def test_read_image_composites_transparency_on_white(tmp_path, mode):
    image = Image.new(mode, (4, 4))
    image.save(
        tmp_path / "a.png",
        **{"P": {"transparency": 0}, "RGB": {"transparency": (0, 0, 0)}}.get(mode, {}),
    )
    assert read_image(tmp_path / "a.png").min() == 255


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_image_applies_exif_orientation(tmp_path, suffix, orientation):
    oriented = IMAGE.copy()
    oriented.getexif()[ExifTags.Base.Orientation] = orientation
    oriented.save(
        tmp_path / f"a.{suffix}", exif=oriented.getexif(), quality=95 if suffix != "tif" else None
    )
    upright = ImageOps.exif_transpose(oriented)
    assert_pixels_close(read_image(tmp_path / f"a.{suffix}"), np.asarray(upright))
    assert_pixels_close(read_image(oriented), np.asarray(upright))
    reduced = read_image(tmp_path / f"a.{suffix}", 24)
    assert_pixels_close(
        reduced, np.asarray(upright.resize((upright.width // 4, upright.height // 4)))
    )


def test_read_image_does_not_modify_pil_image():
    image = IMAGE.copy()
    image.getexif()[ExifTags.Base.Orientation] = 6
    assert read_image(image).shape == (96, 64, 3)
    assert image.size == (96, 64) and image.getexif()[ExifTags.Base.Orientation] == 6


def test_read_image_ignores_corrupt_exif(tmp_path):
    IMAGE.save(tmp_path / "a.png", exif=b"Exif\0\0not a TIFF header")
    assert np.array_equal(read_image(tmp_path / "a.png"), PIXELS)


def test_read_image_decodes_large_jpeg_at_reduced_size(tmp_path, monkeypatch):
    IMAGE.resize((3001, 2000)).save(tmp_path / "a.jpg")
    sizes, load = [], JpegImagePlugin.JpegImageFile.load
    monkeypatch.setattr(
        JpegImagePlugin.JpegImageFile, "load", lambda self: sizes.append(self.size) or load(self)
    )
    assert_pixels_close(read_image(tmp_path / "a.jpg", 96), PIXELS)
    assert max(sizes) == (376, 250)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS / 255,
        PIXELS.astype(int),
        PIXELS.astype(np.uint16) * 257,
        np.asfortranarray(PIXELS),
        PIXELS.tolist(),
    ],
)
def test_read_image_converts_arrays(array):
    assert np.array_equal(read_image(array), PIXELS)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (PIXELS * 1.0, r"in \[0, 1\]"),
        (PIXELS * np.nan, "nan"),
        (np.moveaxis(PIXELS, 2, 0), r"shape \(3, 64, 96\)"),
        (PIXELS[:0], "shape"),
        (None, "NoneType"),
    ],
)
def test_read_image_rejects_invalid_arrays(array, message):
    with pytest.raises(ValueError, match=message):
        read_image(array)


def test_read_image_reports_why_file_is_unreadable(tmp_path):
    IMAGE.save(tmp_path / "valid.jpg")
    IMAGE.save(tmp_path / "valid.png")
    (tmp_path / "truncated.jpg").write_bytes((tmp_path / "valid.jpg").read_bytes()[:-150])
    (tmp_path / "text.jpg").write_text("hello")
    png = bytearray((tmp_path / "valid.png").read_bytes())
    png[16:24] = struct.pack(">II", 20_000, 20_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "oversized.png").write_bytes(png)
    reasons = {
        "truncated.jpg": ": .*[Tt]runcated",
        "text.jpg": "not a JPEG",
        "missing.jpg": "No such",
        "oversized.png": "exceeds",
    }
    for name, reason in reasons.items():
        with pytest.raises(UnreadableImageError, match=f"{name}.*{reason}"):
            read_image(tmp_path / name, 8)


def test_find_images_skips_ignored_names_and_symlink_cycles(tmp_path):
    names = ["b.JPG", "a/c.heic", "._b.JPG", "notes.txt", "__MACOSX/d.png", ".thumbs/e.png", "jpg"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "cycle").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / "a/c.heic", tmp_path / "b.JPG"]
    with pytest.raises(ValueError, match="not a directory"):
        find_images(tmp_path / "b.JPG")


def test_find_images_visits_linked_directory_once(tmp_path):
    for name in ("root", "target"):
        (tmp_path / name).mkdir()
    (tmp_path / "target" / "a.png").touch()
    for name in ("link1", "link2"):
        (tmp_path / "root" / name).symlink_to(tmp_path / "target")
    assert find_images(tmp_path / "root") == [tmp_path / "root/link1/a.png"]
