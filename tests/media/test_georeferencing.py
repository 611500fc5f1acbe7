"""Georeferencing in and beside files, shifts on the ground, and GeoTIFFs on a full disk."""

import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import tifffile

from anyview import AnyviewError
from anyview.media.images import Georeferencing, PixelGrid, Tile, open_image, read_pixels, write_image
from anyview.media.maps import claimed_pixels, shift_in_metres

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
PLACE = (500_000, 2, 0, 5_200_000, 0, -2)
UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine.from_gdal(*PLACE)}
WORLD_FILE = "2\n0\n0\n-2\n500001\n5199999\n"
PIXELS = np.random.default_rng(0).integers(1, 255, (40, 50), np.uint8)


def geotiff(path, pixels=PIXELS, driver="GTiff", **profile):
    with rasterio.open(path, "w", driver, *pixels.shape[::-1], 1, dtype=pixels.dtype, **profile) as file:
        file.write(pixels, 1)
    return path


def passed_on(path):
    write_image(path.with_name("out.tif"), open_image(path))
    return rasterio.open(path.with_name("out.tif"))


@pytest.mark.parametrize(
    ("name", "beside"),
    [("a.tif", "a.tfw"), ("a.tif", "a.tifw"), ("A.TIF", "A.TFW"), ("a.png", "a.pgw"), ("a.jpg", "a.wld")],
)
def test_world_files(tmp_path, name, beside):
    PIL.Image.fromarray(PIXELS).save(tmp_path / name)
    (tmp_path / beside).write_text(WORLD_FILE)
    assert open_image(tmp_path / name).files == (tmp_path / name, tmp_path / beside)
    with passed_on(tmp_path / name) as file:
        assert file.transform.to_gdal() == PLACE and not file.crs


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.tif", {"profile": "BASELINE"}), ("a.png", {"driver": "PNG"}), ("a.jp2", {"driver": "JP2OpenJPEG"})],
)
def test_aux_xml_and_jpeg_2000(tmp_path, name, options):
    with passed_on(geotiff(tmp_path / name, **UTM, **options)) as file:
        assert (file.transform.to_gdal(), file.crs.to_epsg()) == (PLACE, 32633)


def test_a_world_file_follows_the_exif_orientation(tmp_path):
    (exif := PIL.Image.Exif())[274] = 6
    PIL.Image.fromarray(PIXELS).save(tmp_path / "a.png", exif=exif)
    (tmp_path / "a.pgw").write_text(WORLD_FILE)
    with passed_on(tmp_path / "a.png") as file:
        assert next(file.sample([(500_001 + 2 * 7, 5_199_999 - 2 * 3)])) == PIXELS[3, 7]


def test_control_points_and_rpcs(tmp_path):
    points = [rasterio.control.GroundControlPoint(y, x, 9 + x, 99 - y, 5) for x in (0, 50) for y in (0, 40)]
    with passed_on(geotiff(tmp_path / "a.tif", crs=UTM["crs"], gcps=points)) as file:
        assert [(one.row, one.col, one.x, one.y) for one in file.gcps[0]] == [
            (one.row, one.col, one.x, one.y) for one in points
        ]
        assert file.gcps[1].to_epsg() == 32633
    terms = {f"{axis}_{part}_coeff": list(range(20)) for axis in ("line", "samp") for part in ("num", "den")}
    terms |= {
        f"{axis}_{part}": 7 for axis in ("line", "samp", "lat", "long", "height") for part in ("off", "scale")
    }
    with passed_on(geotiff(tmp_path / "b.tif", rpcs=rasterio.rpc.RPC(**terms))) as file:
        assert {key: file.rpcs.to_dict()[key] for key in terms} == terms


@pytest.mark.parametrize("is_internal", [True, False])
def test_masks_and_band_notes(tmp_path, is_internal):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal),
        rasterio.open(geotiff(tmp_path / "a.tif", **UTM), "r+") as file,
    ):
        file.write_mask(PIXELS > 99)
        file.descriptions, file.scales, file.units = ["height"], [0.5], ["m"]
    np.testing.assert_array_equal(open_image(tmp_path / "a.tif").read().mask[..., 0], PIXELS <= 99)
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.tif")[..., 1] > 0, PIXELS > 99)
    with passed_on(tmp_path / "a.tif") as file:
        assert (file.descriptions, file.scales, file.units) == (("height",), (0.5,), ("m",))
        np.testing.assert_array_equal(file.read_masks(1) > 0, PIXELS > 99)
    assert sorted(path.name for path in tmp_path.glob("out*")) == ["out.tif"]


@pytest.mark.parametrize("compress", ["lzw", "zstd", "lerc", "lerc_deflate", "packbits", "lzma"])
def test_gdals_compressions_and_sparse_tiles(tmp_path, compress):
    pixels = np.where(np.arange(50) < 16, -9999, PIXELS.astype(np.float32))
    layout = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True, "nodata": -9999}
    read = open_image(geotiff(tmp_path / "a.tif", pixels, compress=compress, **layout, **UTM)).read()
    assert read[..., 0].tolist() == np.ma.masked_equal(pixels, -9999).tolist()


def test_a_palette_on_a_map(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", PIXELS, colormap=np.outer([257, 0, 0], np.arange(256)).astype(np.uint16)
    )
    tiles = [Tile(0, 0, PIXELS[..., None], PIXELS > 0)]
    write_image(
        tmp_path / "b.tif", open_image(tmp_path / "a.tif"), grid=on_map("EPSG:32633", PLACE), tiles=tiles
    )
    np.testing.assert_array_equal(read_pixels(tmp_path / "b.tif"), PIXELS[..., None] * [1, 0, 0])


def on_map(crs, geotransform):
    return PixelGrid((50, 40), Georeferencing(rasterio.CRS.from_user_input(crs).to_wkt(), geotransform))


@pytest.mark.parametrize(
    ("crs", "geotransform"),
    [
        ("EPSG:32633", (500_000, 1, 0, 5_200_000, 0, -1)),
        ("EPSG:3857", (1_113_195, 2, 0, 8_399_738, 0, -2)),
        ("EPSG:4326", (10, 1 / 55_800, 0, 60, 0, -1 / 111_412)),
        ("EPSG:2263", (1_000_000, 1 / 0.3048, 0, 200_000, 0, -1 / 0.3048)),
        ('LOCAL_CS["site",UNIT["metre",1]]', (0, 1, 0, 0, 0, -1)),
    ],
)
def test_shifts_are_in_metres_on_the_ground(crs, geotransform):
    grid = on_map(crs, geotransform)
    assert shift_in_metres(grid, grid, np.array([5, 5]), np.array([17, 12])) == pytest.approx(
        (12, -7), abs=0.05
    )


@pytest.mark.parametrize("crs", ['LOCAL_CS["site",UNIT["metre",1]]', "EPSG:4326"])
def test_maps_that_do_not_lead_to_each_other_claim_nothing(crs):
    moving, fixed, point = on_map(crs, PLACE), on_map("EPSG:32633", PLACE), np.zeros(2)
    assert claimed_pixels(moving, fixed, point[None]) is None
    assert shift_in_metres(moving, fixed, point, point) is None


def test_a_crs_that_is_no_wkt_is_refused(tmp_path):
    with pytest.raises(AnyviewError, match="WKT"):
        grid = PixelGrid((50, 40), Georeferencing("nonsense", PLACE))
        write_image(tmp_path / "a.tif", open_image(PIXELS), grid=grid)


WRITE_WITH_A_LIMIT = """
import resource, sys
from pathlib import Path
from anyview.errors import WriteError
from anyview import AnyviewError
from anyview.media.images import open_image, write_image

image, path = open_image(sys.argv[1]), Path(sys.argv[2])
write_image(path, image)
size = path.stat().st_size
for limit in (0, 5, 300, size // 2, *(size - lost for lost in (2000, 900, 400, 200, 50, 1))):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, size))
    try:
        write_image(path, image)
    except WriteError as error:
        print(error)
"""


def test_a_geotiff_that_does_not_fit_on_the_disk_is_an_error_however_little_is_lost(tmp_path):
    pytest.importorskip("resource")
    paths = geotiff(tmp_path / "a.tif", np.tile(PIXELS, (15, 15)), **UTM), tmp_path / "b.tif"
    done = subprocess.run([sys.executable, "-c", WRITE_WITH_A_LIMIT, *paths], capture_output=True, text=True)
    assert (done.stdout.count("b.tif: cannot be written (File too large)"), done.stderr) == (10, "")
