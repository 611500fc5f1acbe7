"""Sets of images: which axis a job goes along, OME sets of several files, and earlier results."""

import itertools

import numpy as np
import pytest
import tifffile

from anyview import AnyviewError
from anyview.media.image_sets import ImageSet
from anyview.media.images import open_image, read_pixels, write_pixels
from anyview.output import output

STACK = ("time", "z")
MOSAIC = ("position",)
SCAN = np.random.default_rng(0).integers(0, 4000, (3, 4, 2, 8, 9), np.uint16)  # position, time, channel
OME = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'


def write_set(folder, scan, file_name, companion=None):
    """`file_name` is a pattern of p, t and c. Each file holds the planes that give its name."""
    files, images = {}, ""
    for p, position in enumerate(scan):
        times, channels, height, width = position.shape
        images += f'<Image ID="Image:{p}"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeZ="1" '
        images += f'SizeX="{width}" SizeY="{height}" SizeC="{channels}" SizeT="{times}">'
        images += "".join(f'<Channel Name="stain {c}"/>' for c in range(channels))
        for t, c in itertools.product(range(times), range(channels)):
            planes = files.setdefault(name := file_name.format(p=p, t=t, c=c) + ".ome.tif", [])
            images += f'<TiffData FirstT="{t}" FirstC="{c}" IFD="{len(planes)}">'
            images += f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
            planes.append(position[t, c])
        images += "</Pixels></Image>"
    if companion:
        (folder / companion).write_text(OME.format("urn:uuid:all", images))
        images = f'<BinaryOnly MetadataFile="{companion}" UUID="urn:uuid:all"/>'
    for name, planes in files.items():
        xml = OME.format(f"urn:uuid:{name}", images)
        tifffile.imwrite(
            folder / name, np.array(planes), photometric="minisblack", metadata=None, description=xml
        )
    return sorted(folder / name for name in files)


def contents(images):
    return np.array([member.open().to_array("channel", "y", "x") for member in images])


@pytest.mark.parametrize("companion", [None, "scan.companion.ome"])
@pytest.mark.parametrize("file_name", ["scan", "p{p}", "p{p}c{c}", "c{c}"])
def test_a_mosaic_takes_each_position_once_however_the_files_divide_them(tmp_path, file_name, companion):
    paths = write_set(tmp_path, SCAN[:, :1], file_name, companion)
    for source in (tmp_path, paths, paths[-1]):
        images = ImageSet(source, MOSAIC)
        np.testing.assert_array_equal(contents(images), SCAN[:, 0])
        assert images.inputs == paths and len(set(images.names)) == 3
        assert {member.open().metadata.channel_names for member in images} == {("stain 0", "stain 1")}


@pytest.mark.parametrize("file_name", ["movie", "t{t}", "c{c}", "c{c}t{t}"])
def test_a_stack_goes_over_time_however_the_files_divide_it(tmp_path, file_name):
    paths = write_set(tmp_path, SCAN[:1], file_name)
    for source in (paths[-1], *[tmp_path] * (len(paths) > 1)):
        np.testing.assert_array_equal(contents(ImageSet(source, STACK)), SCAN[0])


def test_each_file_of_a_set_is_itself_even_when_renamed_or_alone(tmp_path):
    paths = write_set(tmp_path, SCAN, "p{p}t{t}")
    assert ImageSet(paths[:4], STACK).names == [path.name for path in paths[:4]]
    (tmp_path / "alone").mkdir()
    for path, planes in zip(paths, SCAN.reshape(-1, 2, 8, 9), strict=True):
        np.testing.assert_array_equal(open_image(path).to_array(), planes)
        np.testing.assert_array_equal(read_pixels(path)[..., 0], planes[0])
    np.testing.assert_array_equal(
        open_image(paths[5].rename(tmp_path / "alone/a.tif")).to_array(), SCAN[1, 1]
    )


def test_positions_are_never_stacked_as_one_time_lapse(tmp_path):
    paths = write_set(tmp_path, SCAN, "p{p}")
    np.testing.assert_array_equal(contents(ImageSet(paths[1], STACK)), SCAN[1])
    with pytest.raises(AnyviewError, match="3 stage positions"):
        ImageSet(tmp_path, STACK)


@pytest.mark.parametrize("kept", [0, 0.05])
def test_a_damaged_file_costs_a_set_only_its_own_position(tmp_path, kept):
    paths = write_set(tmp_path, SCAN[:, :1], "p{p}")
    paths[1].write_bytes(paths[1].read_bytes()[: int(kept * paths[1].stat().st_size)])
    first, damaged, last = ImageSet(tmp_path, MOSAIC)
    np.testing.assert_array_equal(contents([first, last]), SCAN[::2, 0])
    with pytest.raises(AnyviewError, match=r"p1\.ome"):
        damaged.open().read()


def test_missing_files_are_never_passed_over_in_silence(tmp_path):
    paths = write_set(tmp_path, SCAN[:1], "t{t}c{c}")
    paths[-1].unlink()
    with pytest.raises(AnyviewError, match="8 planes, and only 7"):
        ImageSet(tmp_path, STACK)
    paths[-2].unlink()
    images = ImageSet(paths[0], STACK)
    assert len(images) == 3 and "2 files of its OME set" in images.warnings[0]


def test_a_set_never_reaches_out_of_its_folder(tmp_path):
    (tmp_path / "set").mkdir()
    paths = write_set(tmp_path / "set", SCAN[:2, :1], "{p}")
    paths[1].rename(tmp_path / "1.ome.tif")
    tifffile.tiffcomment(paths[0], tifffile.tiffcomment(paths[0]).replace('FileName="1', 'FileName="../1'))
    with pytest.raises(AnyviewError, match="channel"):
        ImageSet(paths[0], MOSAIC)


@pytest.mark.parametrize(("letters", "frames"), [("CTYX", 4), ("ZCYX", 3), ("ZTYX", 4), ("QCYX", 3)])
def test_a_stack_takes_time_or_else_z_and_never_channels(tmp_path, letters, frames):
    tifffile.imwrite(tmp_path / "a.tif", SCAN[:, :, 0], photometric="minisblack", metadata={"axes": letters})
    assert ImageSet(tmp_path / "a.tif", STACK).names == [f"{index:06}" for index in range(frames)]


def test_channels_alone_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", SCAN[0, 0], imagej=True, metadata={"axes": "CYX"})
    with pytest.raises(
        AnyviewError, match=r"a\.tif: has planes along channel \(2\), but this needs time or z"
    ):
        ImageSet(tmp_path / "a.tif", STACK)


def test_tiles_of_several_sizes_without_the_slides_label(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for name, width in (("A1", 9), ("A2", 7), ("label image", 5)):
            file.write(SCAN[0, 0, 0, :, :width], metadata={"Name": name})
    assert [member.open().size for member in ImageSet(tmp_path / "a.ome.tif", MOSAIC)] == [(9, 8), (7, 8)]


def test_folders_lists_and_arrays(tmp_path):
    for name in ("10.png", "2.png"):
        write_pixels(tmp_path / name, SCAN[0, 0, 0, ..., None])
    (tmp_path / "3.tif").write_bytes(b"II*\0damaged")
    images = ImageSet(tmp_path, STACK)
    assert images.names == ["2.png", "3.tif", "10.png"]
    with pytest.raises(AnyviewError, match=r"3\.tif"):
        list(images)[1].open()
    assert ImageSet([tmp_path / "2.png"] * 2, STACK).names == ["000000", "000001"]
    np.testing.assert_array_equal(contents(ImageSet(SCAN[0], STACK)), SCAN[0])


def test_a_videos_frames_can_be_gone_through_twice(tmp_path):
    videos = pytest.importorskip("videos")
    images = ImageSet(videos.encode(tmp_path / "a.mp4", videos.ramp(4)), STACK)
    assert len(images) == 4 and images.is_video
    assert (contents(images).mean((1, 2, 3)) / 8).round().tolist() == [0, 1, 2, 3]


def test_an_earlier_result_is_no_member(tmp_path):
    write_pixels(tmp_path / "a.png", SCAN[0, 0, 0, ..., None])
    with output(None, [], job="mosaic") as out:
        out.sources = [tmp_path / "a.png"]
        write_pixels(out.named(tmp_path / "first.png"), SCAN[0, 0, 1, ..., None])
    assert ImageSet(tmp_path, MOSAIC, tmp_path / "second.png").names == ["a.png"]
