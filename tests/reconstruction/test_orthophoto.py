import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
from disks import files_of_at_most
from flights import BUILDING, CORNER, SITE, colours, control_list, flight, surface_heights
from playwright.sync_api import expect, sync_playwright

import anyview
from anyview.media.images import Georeferencing, Metadata, Tile, Window
from anyview.media.images.formats.cog import write_cog
from anyview.reconstruction.orthophoto import run as stages
from anyview.reconstruction.orthophoto.visibility import hidden_cells

CHROMIUM = shutil.which("chromium")
PLACES = np.dstack([*np.meshgrid(np.arange(-18, 10, 0.1), np.arange(13, -13, -0.1)), np.zeros((260, 280))])
PLACES[..., 2] = surface_heights(PLACES)
IS_ROOF = PLACES[..., 2] > 0


def sampled(path, site=SITE):
    """A raster's bands at `PLACES`."""
    east, north, _ = site.map_from_enu(PLACES.reshape(-1, 3)).T
    with rasterio.open(path) as file:
        columns, rows = (
            np.float32(one - 0.5).reshape(IS_ROOF.shape)
            for one in (np.array(rasterio.transform.rowcol(file.transform, east, north, op=np.float64))[::-1])
        )
        return cv2.remap(np.moveaxis(file.read(), 0, 2).astype(np.float32), columns, rows, cv2.INTER_LINEAR)


def likeness(path, where, site=SITE):
    drawn, true = (
        cv2.GaussianBlur(np.float32(one[..., 1]), (0, 0), 1) for one in (sampled(path, site), colours(PLACES))
    )
    return np.corrcoef(drawn[where], true[where])[0, 1]


@pytest.fixture(scope="module")
def made(flown, tmp_path_factory):
    """The flight's orthophoto. Not to be changed."""
    folder = shutil.copytree(flown, tmp_path_factory.mktemp("made") / "flown")
    return anyview.orthophoto(folder / "run", workers=2)


def test_the_roof_lies_over_its_walls_at_its_height(made):
    errors = np.abs(sampled(made.dsm) - CORNER[2] - PLACES[..., 2])
    assert min(np.mean(errors[IS_ROOF] < 0.2), np.mean(errors[~IS_ROOF] < 0.2)) > 0.93
    is_beside = cv2.dilate(IS_ROOF.view(np.uint8), np.ones((41, 41))) > cv2.dilate(
        IS_ROOF.view(np.uint8), np.ones((13, 13))
    )
    assert min(likeness(made.orthophoto, where) for where in (IS_ROOF, ~IS_ROOF, is_beside)) > 0.93


def test_exposures_that_differ_by_half_are_evened(made):
    drawn, true = (
        cv2.blur(np.float32(one[..., 1]), (31, 31)) for one in (sampled(made.orthophoto), colours(PLACES))
    )
    low, high = np.quantile(drawn / true, [0.02, 0.98])
    assert high / low < 1.1


def test_both_are_masked_cloud_optimised_geotiffs_on_one_grid(made):
    with rasterio.open(made.orthophoto) as orthophoto, rasterio.open(made.dsm) as dsm:
        for file in (orthophoto, dsm):
            assert (file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], file.crs.to_epsg()) == ("COG", 32633)
            assert (file.res, file.shape[::-1], bool(file.overviews(1))) == ((0.1, 0.1), made.size, True)
            assert 0.5 < (file.dataset_mask() > 0).mean() < 1
        assert (orthophoto.transform, dsm.units) == (dsm.transform, ("metre",))
        assert (orthophoto.dataset_mask() > 0).sum() * 0.01 == pytest.approx(made.area)
    assert made._repr_png_().startswith(b"\x89PNG")


def test_a_cloud_shows_itself_in_a_notebook_until_its_file_is_gone(made, built, tmp_path):
    cloud = anyview.densify(shutil.copytree(made.dsm.parents[1], tmp_path / "flown") / "run")
    for result in (cloud, built, replace(built, models=[])):
        assert cv2.imdecode(np.frombuffer(result._repr_png_(), np.uint8), cv2.IMREAD_COLOR).std() > 10
    cloud.ply.unlink()
    assert cloud._repr_png_() is None


def test_small_tiles_give_the_same_rasters(made, tmp_path, monkeypatch):
    out = shutil.copytree(made.dsm.parents[1], tmp_path / "flown") / "run"
    monkeypatch.setattr(stages, "_OPTIONS", replace(stages._OPTIONS, max_tile_cells=208))
    monkeypatch.setattr(stages, "stage_cloud", None)  # the cloud is there
    tiled = anyview.orthophoto(out, workers=2)
    assert np.abs(sampled(tiled.dsm) - sampled(made.dsm)).max() < 0.05
    assert np.quantile(np.abs(sampled(tiled.orthophoto) - sampled(made.orthophoto)), 0.995) < 3


def test_fast_drapes_the_ground_at_the_asked_resolution_without_a_cloud(flown_copy, run):
    status, printed, _ = run(
        "orthophoto", flown_copy / "run", "--fast", "--resolution", 0.15, "--json", "--workers", 2
    )
    result = json.loads(printed)
    assert (status, result["resolution"], result["is_true_orthophoto"]) == (0, 0.15, False)
    assert not (flown_copy / "run/dense.ply").exists()
    is_far = cv2.dilate(IS_ROOF.view(np.uint8), np.ones((81, 81))) == 0
    assert likeness(result["orthophoto"], is_far) > 0.9
    assert np.median(np.abs(sampled(result["dsm"]) - CORNER[2])[is_far]) < 0.1


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
def test_a_map_in_feet_with_control_points_and_its_report(flown_copy):
    feet = replace(SITE, crs=pyproj.CRS("+proj=utm +zone=33 +datum=WGS84 +units=ft"))
    name = "CHK-$\\x$<script>document.title='ran'</script>"
    targets = {"a": (-18, -13, 0), "b": (10, -12, 0), "c": (9, 13, 0), "d": (-17, 12, 0), name: (-4, 0, 7)}
    positions = feet.map_from_enu(np.array([*targets.values()], float))
    text = control_list(flight((-13, 0, 13), (-16, -4, 8)), targets, None, feet.crs.srs, positions)
    (flown_copy / "gcp.txt").write_text(text)
    anyview.reconstruct(
        flown_copy / "photos", flown_copy / "run", gcp=flown_copy / "gcp.txt", workers=2, max_keypoints=800
    )
    result = anyview.orthophoto(flown_copy / "run", max_size=240, workers=2)
    assert np.median(sampled(result.dsm, feet)[IS_ROOF]) * 0.3048 == pytest.approx(
        CORNER[2] + BUILDING[1, 2], abs=0.15
    )
    assert likeness(result.orthophoto, ~IS_ROOF, feet) > 0.9

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        page = browser.new_page(offline=True)
        page.goto(result.report.as_uri())
        expect(page.locator("#summary")).to_contain_text(f"{result.area:,.0f} m²")
        errors = f"{result.accuracy.check_horizontal:.3f}", f"{result.accuracy.check_vertical:.3f}"
        expect(page.locator("#accuracy tr").nth(1).locator("td")).to_have_text(["Check points", *errors])
        expect(page.locator("#control td").nth(20)).to_have_text(name)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * 3
        assert page.title() == "Survey report"


@pytest.mark.parametrize(
    ("resolution", "cause"), [(0, "above 0"), ("nan", "above 0"), (0.001, "finer"), (10, "in metres")]
)
def test_an_absurd_resolution_is_refused_before_any_work(resolution, cause, flown_copy, run):
    status, _, err = run("orthophoto", flown_copy / "run", "--resolution", resolution)
    assert (status, cause in err, [*flown_copy.glob("run/cache/stereo/*")]) == (2, True, [])


def test_a_model_that_is_not_on_the_map_is_refused(copies):
    with pytest.raises(anyview.AnyviewError, match="not on the map"):
        anyview.orthophoto(copies[1])


def test_a_mosaic_of_the_flight_points_to_it(flown):
    assert "anyview orthophoto" in anyview.mosaic(sorted(flown.glob("photos/*"))[:3]).warnings[0]


@pytest.mark.parametrize("camera", [(-60, 50, 100), (20, 50, 100), (10, -40, 100)])
def test_a_wall_hides_the_ground_behind_it_as_far_as_geometry_says(camera):
    heights = np.zeros((100, 200), np.float32)
    heights[:, 60:70] = 20
    is_hidden = hidden_cells(heights, Window(0, 30, 200, 70), np.array(camera, float), 0.5)
    end = camera[0] + (69.5 - camera[0]) * 100 / 80
    assert is_hidden[:, 74 : int(end) - 3].all()
    assert not is_hidden[:, :70].any() and not is_hidden[:, int(end) + 3 :].any()


def test_a_geotiff_that_does_not_fit_is_noticed(tmp_path):
    """Noise does not compress, so the overviews make the last copy the largest file."""
    pixels = np.random.default_rng(0).integers(0, 255, (768, 768, 1), np.uint8)
    about = Metadata(georeferencing=Georeferencing(SITE.crs.to_wkt(), (0, 1, 0, 0, 0, -1)), nodata=255)
    arguments = (
        tmp_path / "a.tif",
        tmp_path,
        about,
        (768, 768),
        1,
        pixels.dtype,
        [Tile(0, 0, pixels, pixels[..., 0] < 255)],
    )
    write_cog(*arguments)
    size = (tmp_path / "a.tif").stat().st_size
    for limit in (1000, size - 100_000, size - 100):
        with pytest.raises(anyview.AnyviewError, match="cannot be written"), files_of_at_most(limit):
            write_cog(*arguments)
