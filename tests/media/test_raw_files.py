"""Raw files keep their highlights and their GPS, and EXIF's altitudes their sign."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ExifTags, TiffImagePlugin

from anyview.media.images import open_image, read_exif, read_pixels

GPS = {1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (151.0, 15.0, 0.0), 5: b"\0", 6: 12.5}
PLACE = (151.25, -33.5, 12.5)
WHITE_LEVEL = 4095


def write_dng(path, counts, neutral=(1, 1, 1)):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    name = ExifTags.Base
    for tag, kind, value in [
        (name.PhotometricInterpretation, 3, 32803),
        (name.CFARepeatPatternDim, 3, (2, 2)),
        (0x828E, 1, bytes([0, 1, 1, 2])),
        (name.DNGVersion, 1, bytes([1, 4, 0, 0])),
        (name.WhiteLevel, 3, WHITE_LEVEL),
        (name.AsShotNeutral, 5, neutral),
        (name.Make, 2, "Test"),
        (name.Model, 2, "Camera"),
    ]:
        tags.tagtype[tag], tags[tag] = kind, value
    tags[ExifTags.IFD.GPSInfo] = GPS
    PIL.Image.fromarray(counts.astype(np.uint16)).save(path, "TIFF", tiffinfo=tags)
    return path


def position(exif):
    return exif.longitude, exif.latitude, exif.altitude


@pytest.mark.parametrize("neutral", [(1, 1, 1), (0.5, 1, 0.6)])
def test_raw_frames_share_one_scale_and_are_not_clipped(tmp_path, neutral):
    pytest.importorskip("rawpy")
    skies, stars = [], []
    for share in (0.3, 0.6, 0.8, 0.9):
        counts = np.full((200, 200), 100.0)
        counts[96:108, 96:108] = share * WHITE_LEVEL
        pixels = read_pixels(write_dng(tmp_path / "a.dng", counts, neutral))
        skies.append(pixels[40, 40].tolist())
        stars.append(int(pixels[101, 101].max()))
    assert skies == skies[:1] * 4
    assert stars == sorted(set(stars)) and stars[-1] < 65535


@pytest.mark.parametrize("name", ["a.dng", "a.tif"])
def test_gps_of_a_dng_under_any_name(tmp_path, name):
    pytest.importorskip("rawpy")
    path = write_dng(tmp_path / name, np.full((64, 64), 100))
    assert position(read_exif(path)) == position(open_image(path).metadata.exif) == PLACE


def block(tags):
    exif = PIL.Image.Exif()
    exif.endian = "<"
    exif.update(tags)
    return exif.tobytes()[6:]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.orf", b"IIRO" + block({ExifTags.IFD.GPSInfo: GPS})[4:]),
        ("a.raf", b"FUJIFILMCCD-RAW \xff\xd8\xff\xe1..Exif\0\0" + block({ExifTags.IFD.GPSInfo: GPS})),
        ("a.cr3", b"....ftypcrx ....CMT1" + block({271: "Canon"}) + b"....CMT4" + block(GPS)),
    ],
    ids=["orf", "raf", "cr3"],
)
def test_gps_in_other_makers_containers(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert position(read_exif(tmp_path / name)) == PLACE


@pytest.mark.parametrize(("reference", "sign"), [(0, 1), (1, -1), (2, 1), (3, -1)])
def test_altitude_references_of_exif_3(tmp_path, reference, sign):
    (exif := PIL.Image.Exif())[ExifTags.IFD.GPSInfo] = GPS | {5: bytes([reference])}
    PIL.Image.new("L", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert read_exif(tmp_path / "a.jpg").altitude == sign * 12.5


def test_tags_of_a_tiff_whose_pixels_pillow_does_not_know(tmp_path):
    tags = [(ExifTags.Base.FocalLengthIn35mmFilm, "H", 1, 24)]
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8, 3), np.float32), photometric="rgb", extratags=tags)
    assert read_exif(tmp_path / "a.tif").focal_35mm == 24
