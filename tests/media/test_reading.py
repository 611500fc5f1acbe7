import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
import torch
from PIL import Image, ImageOps

from anyview import AnyviewError
from anyview.media.images import list_images, read_grey, read_pixels, write_pixels

pillow_heif.register_heif_opener()
UNDO_ORIENTATION = {
    1: None,
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(scope="module")
def small(photo):
    return cv2.resize(photo, (96, 64), interpolation=cv2.INTER_AREA)


def grey(source):
    return read_grey(source, 10**6).pixels


def likeness(a, b):
    assert a.shape == b.shape
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def stored(picture, orientation):
    image, undo = Image.fromarray(picture), UNDO_ORIENTATION[orientation]
    return image if undo is None else image.transpose(undo)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(small, tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[274] = orientation
    stored(small, orientation).save(path, exif=exif.tobytes(), **({} if suffix == "tif" else {"quality": 95}))
    assert likeness(grey(path), grey(small)) > 0.99
    with Image.open(path) as image:
        assert likeness(grey(image), grey(small)) > 0.99
        assert likeness(grey(ImageOps.exif_transpose(image)), grey(small)) > 0.99


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_tiffs_are_oriented_too(small, tmp_path, orientation):
    deep = np.asarray(stored(small, orientation)).astype(np.uint16) * 16
    tifffile.imwrite(tmp_path / "a.tif", deep, extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.tif"), small.astype(np.uint16) * 16)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("L", "a.png"),
        ("P", "a.png"),
        ("P", "a.gif"),
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tif"),
        ("LA", "a.png"),
        ("RGBA", "a.webp"),
        ("RGB", "a.bmp"),
        ("RGB", "a.ppm"),
        ("RGB", "a.avif"),
        ("RGB", "a.jp2"),
        ("RGB", "Été à Paris.JPG"),
    ],
)
def test_colour_modes_and_names(small, tmp_path, mode, name):
    Image.fromarray(small).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert np.abs(grey(tmp_path / name) - grey(small)).mean() < 0.02


@pytest.mark.parametrize(
    "name", ["grey.png", "colour.png", "grey.tif", "colour.tif", "grey.pgm", "colour.ppm"]
)
def test_twelve_bits_in_sixteen_keep_every_level(small, tmp_path, name):
    deep = small.astype(np.uint16) * 16 + 5
    deep = deep[..., 1:2] if name.startswith("grey") else deep
    cv2.imwrite(str(tmp_path / name), deep[..., ::-1])
    read = read_pixels(tmp_path / name)
    assert read.dtype == np.uint16
    np.testing.assert_array_equal(read, deep)
    assert np.ptp(grey(tmp_path / name)) > 0.9


def test_deep_heic(small, tmp_path):
    deep = small.astype(np.uint16) * 257
    pillow_heif.from_bytes("RGB;16", (96, 64), deep.tobytes()).save(tmp_path / "a.heic", quality=95)
    read = read_pixels(tmp_path / "a.heic")
    assert read.dtype == np.uint16
    assert likeness(read, deep) > 0.99


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1 / 255, 0), (40, -3000), (0.01, 290)])
@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_float_pictures_of_any_range_keep_their_contrast(small, tmp_path, gain, offset, layout):
    values = small * np.float32(gain) + offset
    values = values if layout == "contig" else np.moveaxis(values, 2, 0)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", planarconfig=layout, compression="lzw")
    assert np.abs(grey(tmp_path / "a.tif") - grey(small)).max() < 0.1


def test_hot_pixels_and_missing_data_do_not_set_the_contrast(small):
    values = small[..., 1].astype(np.float32)
    values[0, 0], values[1, :5], values[2, :5] = 1e9, np.nan, np.finfo(np.float32).min
    picture = read_grey(values, 10**6)
    assert picture.pixels[3:].std() > 0.2
    assert np.isfinite(picture.pixels).all()
    assert (~picture.opaque).sum() == 10


def test_palette_transparency_counts_as_alpha(tmp_path):
    # Two solid colours remain, since one alone would be a drawing, which is printed instead.
    indices = np.tile(np.arange(3, dtype=np.uint8).repeat(10), (30, 1))
    image = Image.fromarray(indices, "P")
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    image.save(tmp_path / "a.png", transparency=2)
    np.testing.assert_array_equal(read_grey(tmp_path / "a.png", 1000).opaque, indices != 2)


def test_arrays_and_tensors_in_any_layout(small):
    tensor = torch.from_numpy(small).permute(2, 0, 1)
    for source in (tensor, tensor[None], tensor.permute(1, 2, 0), tensor.numpy(), Image.fromarray(small)):
        np.testing.assert_array_equal(grey(source), grey(small))
    for source in (
        (tensor / 255).requires_grad_(),
        tensor.bfloat16(),
        small.astype(">u2"),
        small.astype(int),
    ):
        assert likeness(grey(source), grey(small)) > 0.999


@pytest.mark.parametrize(
    "source",
    [
        None,
        np.zeros((0, 5)),
        np.zeros(5),
        np.zeros((9, 9, 9)),
        np.zeros((2, 3, 9, 9)),
        np.zeros((9, 9), complex),
    ],
)
def test_what_is_no_picture_is_refused(source):
    with pytest.raises(AnyviewError):
        read_pixels(source)


@pytest.mark.parametrize("kept", [0.001, 0.6])
@pytest.mark.parametrize(
    "name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.heic", "deep.png", "deep.tif", "deep.ppm"]
)
def test_truncated_files_are_named_and_nothing_else_is_printed(small, tmp_path, capfd, name, kept):
    path = tmp_path / name
    if name.startswith("deep"):
        cv2.imwrite(str(path), small.astype(np.uint16) * 257)
    else:
        Image.fromarray(small).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(AnyviewError, match=name):
        read_pixels(path)
    assert capfd.readouterr().err == ""


def test_missing_files_folders_and_text_are_named(tmp_path):
    (tmp_path / "notes.jpg").write_text("not a picture")
    for path, cause in [
        (tmp_path / "no.jpg", "No such file"),
        (tmp_path / "notes.jpg", "not a picture"),
        (tmp_path, ""),
    ]:
        with pytest.raises(AnyviewError, match=f"{path.name}: {cause}"):
            read_pixels(path)


def png_header(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


def test_the_size_limit_is_ours_and_is_checked_before_decoding(tmp_path):
    pillow_limit = Image.MAX_IMAGE_PIXELS
    for side, cause in [(18000, "300 megapixels"), (16000, "truncated")]:
        (tmp_path / "huge.png").write_bytes(png_header(side, side))
        with pytest.raises(AnyviewError, match=cause):
            read_pixels(tmp_path / "huge.png")
    assert pillow_limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("a.png", "uint8"), ("a.png", "uint16"), ("a.TIF", "uint8"), ("a.tif", "uint16"), ("a.tif", "float32")],
)
def test_written_pictures_come_back_whole(tmp_path, name, dtype, channels):
    pixels = (
        np.random.default_rng(0)
        .uniform(0, 255 if dtype == "uint8" else 60000, (7, 9, channels))
        .astype(dtype)
    )
    write_pixels(tmp_path / name, pixels)
    read = read_pixels(tmp_path / name)
    assert read.dtype == dtype
    np.testing.assert_array_equal(read[..., [0, -1]] if channels == 2 else read, pixels)


def test_listing_goes_into_subfolders_and_passes_over_hidden_files(tmp_path):
    for name in ("b.JPG", "sub/a.heic", "._b.JPG", ".thumbs/c.jpg", "credits.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == [tmp_path / "b.JPG", tmp_path / "sub/a.heic"]
