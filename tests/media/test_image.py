"""The Image mechanism: what is written is read again, by any window, with its axes and units."""

import itertools
import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import PIL.Image
import pytest
import tifffile

from anyview import AnyviewError
from anyview.media.images import (
    Georeferencing,
    Image,
    Metadata,
    PixelGrid,
    PixelSize,
    Quantity,
    StagePosition,
    TiePoint,
    Tile,
    Window,
    check_image_writable,
    open_image,
    read_pixels,
    save_image,
    upright,
    write_image,
)
from anyview.media.images.formats.tiff.planes import TiffPlanes

TYPES = [
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "uint64",
    "int64",
    "float16",
    "float32",
    "float64",
]
LETTERS = {"position": "R", "time": "T", "z": "Z", "channel": "C", "y": "Y", "x": "X"}


def noise(shape, dtype="uint16", seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(0, 100, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.fixture
def all_are_large(monkeypatch):
    """Small files take the paths of those that do not fit in memory."""
    for module in ("image", "formats.tiff.reading", "formats.tiff.writing"):
        monkeypatch.setattr(f"anyview.media.images.{module}.LARGE_SAMPLES", 100)
    monkeypatch.setattr("anyview.media.images.image._STRIP_SAMPLES", 20_000)


@pytest.mark.parametrize("seed", range(120))
def test_any_axes_and_type_written_and_read_again_keep_values_axes_and_units(tmp_path, seed):
    rng = np.random.default_rng(seed)
    extra = [axis for axis in ("position", "page", "time", "z", "channel") if rng.random() < 0.45]
    axes = [str(axis) for axis in rng.permutation([*extra, "y", "x"])]
    sizes = {axis: int(rng.integers(2, 20 if axis in "yx" else 5)) for axis in axes}
    values = noise(list(sizes.values()), TYPES[seed % len(TYPES)], seed)

    def perhaps(value):
        return value if rng.random() < 0.7 else None

    about = Metadata(
        pixel_size=perhaps(PixelSize(0.25, 62.5, str(rng.choice(["nm", "µm", "mm", "Å", "cm", "in"])))),
        z_spacing=perhaps(Quantity(rng.uniform(1, 99), str(rng.choice(["nm", "µm"])))),
        time_interval=perhaps(Quantity(rng.uniform(1, 99), str(rng.choice(["ms", "s", "min", "h"])))),
        channel_names=perhaps(tuple(f'<{n}> "é" & α' for n in range(sizes.get("channel", 1)))) or (),  # noqa: RUF001
    )
    image = Image.from_array(values, axes, about)
    for name in ("first.tif", "second.tif"):
        write_image(tmp_path / name, image)
        image = open_image(tmp_path / name)
        assert (image.sizes, image.dtype) == (sizes, values.dtype)
        np.testing.assert_array_equal(image.to_array(*axes), values)
        for field in ("pixel_size", "z_spacing", "time_interval", "channel_names"):
            assert getattr(image.metadata, field) == getattr(about, field)
    for axis in extra:
        rest = [other for other in axes if other != axis]
        np.testing.assert_array_equal(
            image.select(**{axis: 1}).to_array(*rest), values.take(1, axes.index(axis))
        )


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
@pytest.mark.parametrize("order", list(itertools.permutations(["time", "z", "channel"])), ids="-".join)
def test_other_programs_axis_orders_are_read_by_name_and_written_back(tmp_path, order, name):
    axes, values = (*order, "y", "x"), noise((2, 3, 4, 6, 7))
    letters = "".join(LETTERS[axis] for axis in axes)
    tifffile.imwrite(tmp_path / name, values, photometric="minisblack", metadata={"axes": letters})
    np.testing.assert_array_equal(open_image(tmp_path / name).to_array(*axes), values)
    write_image(tmp_path / "out.tif", open_image(tmp_path / name))
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (file.is_ome, file.series[0].axes) == (True, letters)
        np.testing.assert_array_equal(file.asarray(), values)


@pytest.mark.parametrize(
    ("letters", "shape", "sizes"),
    [
        ("TYXC", (3, 8, 9, 2), {"time": 3, "channel": 2, "y": 8, "x": 9}),
        ("QQYX", (5, 2, 8, 9), {"page": 5, "channel": 2, "y": 8, "x": 9}),
    ],
)
def test_arrays_that_tifffile_stored_as_they_came(tmp_path, letters, shape, sizes):
    tifffile.imwrite(
        tmp_path / "a.tif", values := noise(shape), photometric="minisblack", metadata={"axes": letters}
    )
    image = open_image(tmp_path / "a.tif")
    assert image.sizes == sizes
    expected = np.moveaxis(values, 3, 1) if letters == "TYXC" else values
    np.testing.assert_array_equal(image.to_array(), expected)


def test_ome_tiles_folded_into_another_axis_are_positions(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", values := noise((2, 5, 8, 9)), metadata={"axes": "TRYX"})
    np.testing.assert_array_equal(
        open_image(tmp_path / "a.ome.tif").to_array("time", "position", "y", "x"), values
    )


def test_colour_time_lapse_and_stage_positions(tmp_path):
    places = tuple(StagePosition(Quantity(x, "mm"), Quantity(-2.5, "µm")) for x in (0, 1.5))
    axes, values = ("position", "time", "y", "x", "channel"), noise((2, 4, 8, 9, 3), "uint8")
    write_image(
        tmp_path / "a.tif", Image.from_array(values, axes, Metadata(is_colour=True, stage_positions=places))
    )
    image = open_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.to_array(*axes), values)
    assert image.metadata.is_colour and image.metadata.stage_positions == places
    assert image.select(position=1).metadata.stage_positions == places[1:]


@pytest.mark.parametrize("options", [{}, {"truncate": True, "byteorder": ">"}, {"compression": "zlib"}])
def test_imagej_hyperstacks_keep_their_units(tmp_path, options):
    about = {
        "axes": "TZCYX",
        "unit": "nm",
        "spacing": 50,
        "finterval": 2.5,
        "tunit": "min",
        "mode": "composite",
    }
    values = noise((4, 3, 2, 8, 9))
    tifffile.imwrite(
        tmp_path / "a.tif", values, imagej=True, resolution=(0.25, 0.5), metadata=about, **options
    )
    image = open_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.to_array("time", "z", "channel", "y", "x"), values)
    assert image.metadata.pixel_size == (4, 2, "nm")
    write_image(tmp_path / "b.tif", image, grid=PixelGrid(image.size, pixel_size=PixelSize(0.5, 0.5, "µm")))
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        np.testing.assert_array_equal(file.asarray(), values)
        kept = {key: file.imagej_metadata[key] for key in ("unit", "zunit", "spacing", "tunit", "mode")}
    assert kept == {"unit": "um", "zunit": "nm", "spacing": 50, "tunit": "min", "mode": "composite"}
    again = open_image(tmp_path / "b.tif").metadata
    assert (again.pixel_size, again.z_spacing, again.time_interval) == (
        (0.5, 0.5, "µm"),
        (50, "nm"),
        (2.5, "min"),
    )


@pytest.mark.parametrize(
    ("written", "unit"), [("\\u00B5m", "µm"), ("micron", "µm"), ("\\u00C5", "Å"), ("ly", "ly")]
)
def test_imagej_spellings_of_units(tmp_path, written, unit):
    tifffile.imwrite(
        tmp_path / "a.tif", noise((8, 9)), imagej=True, resolution=(2, 2), metadata={"unit": written}
    )
    write_image(tmp_path / "b.tif", open_image(tmp_path / "a.tif"))
    assert open_image(tmp_path / "b.tif").metadata.pixel_size == (0.5, 0.5, unit)


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"contiguous": True}])
def test_frames_that_a_script_appended_are_pages(tmp_path, options):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for frame in (values := noise((5, 8, 9))):
            file.write(frame, **options)
        file.write(noise((7, 11)), metadata=options.get("metadata", {}))
    image = open_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.to_array("page", "y", "x"), values)
    assert "1 of its pages differ" in image.warnings[0]


LAYOUTS = [
    {},
    {"byteorder": ">", "planarconfig": "separate"},
    {"compression": "zlib", "rowsperstrip": 7, "predictor": True},
    {"compression": "lzw", "tile": (16, 32), "planarconfig": "separate"},
    {"tile": (32, 16), "bigtiff": True},
]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_window_of_any_layout(tmp_path, all_are_large, layout, orientation):
    values, rng = noise((45, 70, 3)), np.random.default_rng(orientation)
    stored = np.moveaxis(values, 2, 0) if "planarconfig" in layout else values
    tifffile.imwrite(
        tmp_path / "a.tif", stored, photometric="rgb", extratags=[(274, "H", 1, orientation)], **layout
    )
    image, expected = open_image(tmp_path / "a.tif"), upright(values, orientation)
    for _ in range(5):
        (left, right), (top, bottom) = (
            np.sort(rng.choice(side + 1, 2, replace=False)) for side in image.size
        )
        np.testing.assert_array_equal(
            image.read(Window(left, top, right, bottom)), expected[top:bottom, left:right]
        )
    means = expected.reshape(len(expected) // 5, 5, -1, 5, 3).mean((1, 3))
    np.testing.assert_allclose(image.read(step=5), means, atol=0.51)


def test_a_window_decodes_only_its_own_tiles(tmp_path, all_are_large):
    tifffile.imwrite(path := tmp_path / "a.tif", values := noise((64, 64)), tile=(16, 16), compression="zlib")
    with tifffile.TiffFile(path) as file, path.open("r+b") as damaged:
        damaged.seek(file.pages.first.dataoffsets[-1])
        damaged.write(bytes(50))
    np.testing.assert_array_equal(open_image(path).read(Window(0, 0, 48, 64))[..., 0], values[:, :48])
    with pytest.raises(AnyviewError, match=r"a\.tif: damaged"):
        open_image(path).read()


@pytest.mark.parametrize("kind", ["ome", "aperio", "overviews"])
def test_a_slides_overview_comes_from_its_pyramid(tmp_path, all_are_large, monkeypatch, kind):
    x, y = np.meshgrid(np.arange(643), np.arange(514))
    full = np.dstack([x / 3, y / 3, x * 0 + 99])
    small = full[:512, :640].reshape(128, 4, 160, 4, 3).mean((1, 3))
    options = {"tile": (64, 64), "photometric": "rgb", "metadata": {} if kind == "ome" else None}
    if kind == "aperio":
        options |= {"compression": 33005, "description": "Aperio Image Library v12\n643x514|MPP = 0.499"}
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=kind == "ome") as file:
        file.write(np.uint8(full.round()), subifds=1 if kind == "ome" else None, **options)
        if kind == "aperio":
            file.write(np.uint8(small[::3, ::3]), description=options["description"], metadata=None)
        file.write(np.uint8(small.round()), subfiletype=int(kind != "aperio"), **options)
    image, read_plane, widths = open_image(tmp_path / "a.tif"), TiffPlanes.read_plane, set()
    monkeypatch.setattr(
        TiffPlanes, "read_plane", lambda self, *rest: widths.add(self.size[0]) or read_plane(self, *rest)
    )
    overview = image.read(Window(30, 50, 630, 500), step=10)
    assert widths == {160} and image.sizes == {"channel": 3, "y": 514, "x": 643} and not image.warnings
    error = overview - full[50:500, 30:630].reshape(45, 10, 60, 10, 3).mean((1, 3))
    assert np.abs(error).max() < 1 and np.abs(error.mean((0, 1))).max() < 0.3
    assert image.metadata.pixel_size == ((0.499, 0.499, "µm") if kind == "aperio" else None)


def test_a_large_result_is_written_by_tiles_with_its_pixel_size(tmp_path, all_are_large):
    like = Image.from_array(
        values := noise((700, 650, 3), "uint8"), ("y", "x", "channel"), Metadata(is_colour=True)
    )
    corners = itertools.product(range(0, 700, 300), range(0, 650, 400))
    tiles = (Tile(left, top, values[top : top + 300, left : left + 400], None) for top, left in corners)
    write_image(
        tmp_path / "a.tif",
        like,
        grid=PixelGrid((650, 700), pixel_size=PixelSize(0.5, 0.5, "µm")),
        tiles=tiles,
    )
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.pages.first.is_tiled
        assert file.pages.first.get_resolution("MICROMETER") == pytest.approx((2, 2))
        np.testing.assert_array_equal(file.asarray(), values)


@pytest.mark.parametrize("target", ["b.png", "b.tif", "b.bmp"])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.gif"])
def test_palettes_are_never_averaged_and_are_written_back(tmp_path, name, target):
    indices, colours = np.tile(np.uint8([0, 2]), (8, 4)), [9, 9, 9, 0, 255, 0, 200, 0, 50]
    (labels := PIL.Image.fromarray(indices)).putpalette(colours)
    labels.save(tmp_path / name, optimize=False)
    image = open_image(tmp_path / name)
    assert 1 not in image.read(step=2)
    np.testing.assert_array_equal(image.shown().read_values(), labels.convert("RGB"))
    write_image(tmp_path / target, image)
    with PIL.Image.open(tmp_path / target) as written:
        assert (written.mode, written.getpalette()[:9]) == ("P", colours)
        np.testing.assert_array_equal(written, indices)


def test_imagejs_display_table_does_not_make_measurements_labels(tmp_path):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values := noise((8, 9), "uint8"), imagej=True, colormap=green)
    image = open_image(tmp_path / "a.tif")
    assert image.metadata.palette is None
    write_image(tmp_path / "b.tif", image)
    np.testing.assert_array_equal(read_pixels(tmp_path / "b.tif"), values[..., None] * [0, 1, 0])


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_white_is_zero_keeps_its_counts_and_its_look(tmp_path, dtype):
    counts, top = noise((8, 9, 1), dtype) // 3, np.iinfo(dtype).max
    tifffile.imwrite(tmp_path / "a.tif", counts[..., 0], photometric="miniswhite")
    for name in ("b.tif", "b.png"):
        write_image(tmp_path / name, open_image(tmp_path / "a.tif"))
        np.testing.assert_array_equal(read_pixels(tmp_path / name), top - counts)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), counts[..., 0])


@pytest.mark.parametrize(
    ("dtype", "stated", "nodata"),
    [
        ("uint8", "-9999", None),
        ("uint8", "nan", None),
        ("uint16", "0.5", None),
        ("int16", "none", None),
        ("float32", "-1.7976931348623157e+308", None),
        ("int16", "-9999.0", -9999),
        ("uint64", str(2**64 - 1), 2**64 - 1),
        ("float32", "-9999.9", -9999.9),
    ],
)
def test_nodata_counts_only_if_the_type_can_hold_it(tmp_path, dtype, stated, nodata):
    values = np.array([[nodata or 0, 1], [2, 3]], dtype)
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, stated, True)])
    write_image(tmp_path / "b.tif", open_image(tmp_path / "a.tif"))
    image = open_image(tmp_path / "b.tif")
    assert image.nodata == nodata
    assert np.ma.getmaskarray(image.read()).ravel().tolist() == [nodata is not None, False, False, False]


def test_means_leave_out_what_is_missing():
    image = open_image(np.array([[1, np.nan, np.nan, np.nan], [2, 6, np.nan, 5]]))
    assert image.read(step=2).ravel().tolist() == [3, None] and np.isnan(image.nodata)


@pytest.mark.parametrize("name", ["b.jpg", "b.png", "b.webp"])
def test_exif_is_passed_on_without_its_orientation(tmp_path, name):
    exif = PIL.Image.Exif()
    exif[274] = 6
    exif.get_ifd(0x8769)[0x829A] = 0.04
    PIL.Image.new("RGB", (30, 20)).save(tmp_path / "a.jpg", exif=exif)
    write_image(tmp_path / name, open_image(tmp_path / "a.jpg"))
    assert open_image(tmp_path / name).size == (20, 30)
    with PIL.Image.open(tmp_path / name) as written:
        assert written.getexif().get_ifd(0x8769)[0x829A] == 0.04


def test_an_image_is_never_saved_over_its_own_file(tmp_path):
    save_image(str(tmp_path / "a.tif"), open_image(values := noise((8, 9))))
    with pytest.raises(AnyviewError, match="one of the inputs"):
        save_image(tmp_path / "a.tif", open_image(tmp_path / "a.tif"))
    np.testing.assert_array_equal(open_image(tmp_path / "a.tif").to_array(), values)


def declare(path, old, new):
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(old, new))


@pytest.mark.parametrize("count", [3, 900_000, 20_000_000, 10**30])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("options", "field"), [({"ome": True}, 'SizeT="{}"'), ({"imagej": True}, "frames={}"), ({}, "[{}, 8")]
)
def test_frames_that_are_only_declared_are_refused(tmp_path, options, field, compression, count):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise((2, 80, 90)), metadata={"axes": "TYX"}, compression=compression, **options)
    declare(path, field.format(2), field.format(count))
    with pytest.raises(AnyviewError, match=r"a\.tif: .*(limit|planes|damaged)"):
        open_image(path)


@pytest.mark.parametrize(
    "options", [{"imagej": True, "truncate": True}, {"truncate": True}, {"metadata": None}]
)
def test_a_stack_that_was_cut_short_is_refused(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", noise((6, 80, 90)), **options)
    assert open_image(path).bands == 6
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AnyviewError, match=r"a\.tif: damaged or truncated"):
        open_image(path)


@pytest.mark.parametrize("side", [60_000, 4_000_000_000])
@pytest.mark.parametrize("layout", [{}, {"compression": "zlib"}, {"tile": (16, 16)}])
def test_pixels_that_are_only_declared_are_refused(tmp_path, layout, side):
    tifffile.imwrite(tmp_path / "a.tif", noise((32, 32)), metadata=None, **layout)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(side, dtype="I")
    with pytest.raises(AnyviewError, match=r"a\.tif: .*(limit|truncated)"):
        open_image(tmp_path / "a.tif")


def test_what_a_format_cannot_hold_is_refused_before_the_work(tmp_path):
    movie, grey = Image.from_array(noise((3, 8, 9), "uint8"), ("time", "y", "x")), open_image(noise((8, 9)))
    tifffile.imwrite(tmp_path / "imagej.tif", noise((3, 8, 9), "uint8"), imagej=True)
    for name, image, size, cause in [
        ("a.png", movie, (9, 8), "3 bands"),
        ("a.jpg", grey, (9, 8), "uint16"),
        ("a.png", grey, (20_000, 20_000), "limit"),
        ("a.tif", grey, (10**6, 10**6), "limit"),
        ("a.tif", open_image(tmp_path / "imagej.tif"), (60_000, 60_000), "in memory"),
    ]:
        with pytest.raises(AnyviewError, match=cause):
            check_image_writable(tmp_path / name, image, PixelGrid(size))
    check_image_writable(tmp_path / "a.tif", movie, PixelGrid((60_000, 60_000)))  # its pages wait on disk


def test_a_grid_survives_json_and_a_damaged_one_is_refused():
    place = Georeferencing("WKT", None, (TiePoint(1, 2, 3, 4, 5),), {"LINE_OFF": "3"})
    for grid in (PixelGrid((3, 4)), PixelGrid((3, 4), place, PixelSize(1, 2, "nm"))):
        assert PixelGrid.from_record(json.loads(json.dumps(grid.to_record()))) == grid
    assert PixelGrid.from_record({"size": [3, 4], "pixel_size": [1, 2]}).pixel_size == (1, 2, "µm")
    for damage in (
        {"size": [1.5, 2]},
        {"size": None},
        {"crs": 5},
        {"geotransform": [1]},
        {"pixel_size": [0, 1]},
    ):
        with pytest.raises(ValueError):
            PixelGrid.from_record({"size": [3, 4]} | damage)


def test_images_are_read_without_torch():
    script = "import sys, anyview.media.image_sets, anyview.media.maps; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [{"ome": True, "tile": (16, 16)}, {"imagej": True}, {"compression": "zlib"}, {"metadata": None}],
    ids=["ome", "imagej", "shaped", "plain"],
)
def test_a_damaged_tiff_is_read_or_refused_in_our_words(tmp_path, options):
    path, rng = tmp_path / "a.tif", np.random.default_rng(0)
    tifffile.imwrite(path, noise((2, 2, 5, 6)), **{"metadata": {"axes": "TCYX"}} | options)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for _ in range(150):
        content = whole.copy()
        content[rng.integers(len(whole), size=3)] = rng.choice([0, 1, 2, 3, 5, 45, 48, 57, 255], 3)
        path.write_bytes(content.tobytes())
        for read in (read_pixels, lambda path: open_image(path).shown().read()):
            with suppress(AnyviewError):
                read(path)
