"""Jobs go along named axes, pass units on, and never blend labels."""

from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile

import anyview
from anyview.media.images import Image, PixelSize, Quantity, open_image
from anyview.registration.sampling.labels import are_clearly_labels

CLASSES = [3, 40, 200]


def two_channels(frame):
    return np.moveaxis(frame[..., :2], 2, 0).astype(np.uint16) * 16


@pytest.mark.parametrize("axes", ["TCYX", "CTYX"])
def test_a_time_lapse_is_aligned_over_time_and_keeps_its_units(frames, axes):
    series = np.stack([two_channels(frame) for frame in frames], axes.index("T"))
    about = {
        "axes": axes,
        "Channel": {"Name": ["GFP", "RFP"]},
        "TimeIncrement": 2,
        "TimeIncrementUnit": "min",
    }
    about |= {"PhysicalSizeX": 65, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 65, "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite("a.ome.tif", series, photometric="minisblack", metadata=about)
    matrices = anyview.stack("a.ome.tif", "out", combine="mean").matrices
    np.testing.assert_allclose(
        [one[:2, 2] for one in matrices.values()], [[0, 0], [30, 4], [60, 8]], atol=0.1
    )
    for name in ("mean.tif", "frames/000002.tif"):
        written = open_image(f"out/{name}")
        assert written.sizes == {"channel": 2, "y": 180, "x": 240}
        assert written.metadata.channel_names == ("GFP", "RFP")
        assert written.metadata.pixel_size == PixelSize(65, 65, "nm")
        assert written.metadata.time_interval == Quantity(2, "min")


def test_channels_are_not_frames(frames):
    tifffile.imwrite("a.tif", two_channels(frames[0]), imagej=True, metadata={"axes": "CYX"})
    with pytest.raises(anyview.AnyviewError, match=r"channel \(2\), but this needs time or z"):
        anyview.stack("a.tif", "out")


def test_stage_positions_are_a_mosaics_tiles_and_no_moving_image(frames):
    about = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter("scan.ome.tif") as file:
        for frame in frames:
            file.write(two_channels(frame), photometric="minisblack", metadata=about)
    assert not anyview.mosaic("scan.ome.tif", "m.tif").left_out
    written = open_image("m.tif")
    assert written.sizes == {"channel": 2, "y": 188, "x": 300}
    assert written.metadata.pixel_size == PixelSize(0.5, 0.5, "µm")
    with pytest.raises(anyview.AnyviewError, match="3 stage positions"):
        anyview.align("scan.ome.tif", "in/0.png")


def test_a_saved_alignment_keeps_the_fixed_images_unit(frames):
    about = {"PhysicalSizeX": 65, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 65, "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite("fixed.ome.tif", frames[0][..., 1], metadata=about)
    anyview.align("in/1.png", "fixed.ome.tif").save("fit.json")
    anyview.load_alignment("fit.json").warp_file("in/1.png", "out.tif")
    assert open_image("out.tif").metadata.pixel_size.to("nm")[:2] == pytest.approx((65, 65))


def test_frames_take_the_place_that_the_references_world_file_gives(frames):
    Path("in/0.pgw").write_text("2\n0\n0\n-2\n501\n899\n")
    anyview.stack("in", "out")
    with rasterio.open("out/frames/1.png.tif") as file:
        assert file.transform == rasterio.Affine(2, 0, 500, 0, -2, 900)


def test_georeferenced_images_that_do_not_fit_give_exit_1(photo, run, tmp_path):
    for name, part in (("a", photo[:150, :200, 1]), ("b", photo[250:, 400:, 1])):
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 500_000, 0, -1, 5_200_000)}
        with rasterio.open(
            tmp_path / f"{name}.tif", "w", "GTiff", 200, 150, 1, dtype="uint8", **place
        ) as file:
            file.write(part, 1)
    status, out, _ = run("align", tmp_path / "a.tif", tmp_path / "b.tif", "--out", tmp_path / "c.tif")
    assert (status, out[:16]) == (1, "No overlap found")


@pytest.fixture(params=["palette", "plain"])
def class_maps(request, tmp_path, monkeypatch):
    """in/0.png and in/1.png: maps of three classes, a shift of (40.5, 5.5) px apart."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(520, 700)), (0, 0), 14)
    scene = np.uint8(CLASSES)[np.digitize(noise, np.quantile(noise, [0.33, 0.67]))]
    for index, (x, y) in enumerate([(0, 0), (81, 11)]):
        image = PIL.Image.fromarray(scene[y : y + 500 : 2, x : x + 600 : 2].copy())
        if request.param == "palette":
            image.putpalette(np.arange(256, dtype=np.uint8)[::-1].repeat(3).tobytes())
        image.save(f"in/{index}.png")
    return image.mode


@pytest.mark.parametrize(
    ("command", "written"),
    [
        (["align", "in/1.png", "in/0.png", "--out", "out.png"], "out.png"),
        (["stack", "in", "--out", "out"], "out/frames/1.png"),
        (["mosaic", "in", "--out", "out.png"], "out.png"),
    ],
)
def test_no_job_invents_a_class(class_maps, run, command, written):
    assert run(*command)[0] == 0
    with PIL.Image.open(written) as image:
        assert (image.mode, set(np.unique(image)) - {0}) == (class_maps, set(CLASSES))


def test_frames_with_palettes_are_combined_in_their_colours(frames):
    for index, frame in enumerate(frames):
        PIL.Image.fromarray(frame).quantize(200 + index).save(f"in/{index}.png")
    anyview.stack("in", "out", combine="mean")
    assert np.abs(tifffile.imread("out/mean.tif") - frames[0].astype(int)).mean() < 3


def test_a_page_of_text_is_no_label_image():
    page = np.full((400, 600), 255, np.uint8)
    cv2.putText(page, "A scanned page", (20, 200), cv2.FONT_HERSHEY_SIMPLEX, 2, 0, 3, cv2.LINE_AA)
    page = cv2.resize(page, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
    assert not are_clearly_labels([Image.from_array(page, ("y", "x"))])
    assert are_clearly_labels([Image.from_array(page // 128, ("y", "x"))])
