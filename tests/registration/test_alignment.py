import json

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from scenes import similarity, warped

import anyview
from anyview.media.images import PixelGrid, read_pixels, write_pixels
from anyview.registration.geometry.transforms import transform_points

GRID = np.mgrid[150:450:30, 100:300:30].reshape(2, -1).T.astype(float)
TRUTHS = {
    "translation": [[1, 0, 7.3], [0, 1, -4.6], [0, 0, 1]],
    "rigid": [[0.8, -0.6, 170], [0.6, 0.8, -130], [0, 0, 1]],
    "similarity": [[0.9, -0.1, 40], [0.1, 0.9, -9], [0, 0, 1]],
    "affine": [[0.9, 0.12, 4], [0, 1.05, -9], [0, 0, 1]],
    "homography": [[1, 0.02, 4], [0, 1.05, -9], [2e-4, 1e-4, 1]],
}


def shift(x, y, size):
    matrix = np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])
    return anyview.Alignment(verified=True, matrix=matrix, moving_size=size, fixed_grid=PixelGrid(size))


@pytest.mark.parametrize("kind", TRUTHS)
def test_auto_takes_the_simplest_transform_that_fits(photo, kind):
    truth = np.array(TRUTHS[kind], float)
    fit = anyview.align(photo, cv2.warpPerspective(photo, truth, (600, 400), flags=cv2.INTER_LANCZOS4))
    assert fit.transform == kind
    np.testing.assert_allclose(fit.map(GRID), transform_points(truth, GRID), atol=0.06)


def test_a_transform_that_cannot_fit_is_not_verified(photo):
    fit = anyview.align(photo, warped(photo, similarity(photo, 40, 1)), "translation")
    assert not fit.verified
    assert "try --transform" in fit.reason
    with pytest.raises(anyview.AnyviewError, match="not aligned"):
        fit.map(GRID)


def test_elastic_follows_a_bend_and_is_saved_whole(photo, tmp_path):
    def source(points):
        return points + 3 * np.sin(points[..., ::-1] / 60)

    places = np.float32(source(np.dstack(np.meshgrid(np.arange(600), np.arange(400)))))
    bent = cv2.remap(photo, places[..., 0], places[..., 1], cv2.INTER_CUBIC)
    assert any("elastic" in warning for warning in anyview.align(photo, bent).warnings)
    fit = anyview.align(photo, bent, "elastic")
    assert np.median(np.linalg.norm(fit.unmap(GRID) - source(GRID), axis=1)) < 0.2
    np.testing.assert_allclose(fit.map(fit.unmap(GRID)), GRID, atol=0.01)
    fit.save(tmp_path / "fit.json")
    np.testing.assert_array_equal(anyview.load_alignment(tmp_path / "fit.json").warp(photo), fit.warp(photo))
    (tmp_path / "fit.json").write_text(json.dumps({"format": "anyview-alignment", "version": 99}))
    with pytest.raises(anyview.AnyviewError, match="newer anyview"):
        anyview.load_alignment(tmp_path / "fit.json")


def test_labels_are_never_blended():
    labels = (
        np.random.default_rng(0).choice([0, 7, 900], (5, 5)).repeat(20, 0).repeat(20, 1).astype(np.uint16)
    )
    assert set(np.unique(shift(0.4, 0.3, (100, 100)).warp(labels))) == {0, 7, 900}
    assert len(np.unique(shift(0.4, 0.3, (100, 100)).warp(labels, nearest=False))) > 3


def test_nothing_is_painted_past_the_horizon():
    # Rows of the source beyond y = 50 lie behind the second camera.
    matrix = np.array([[1, 0, 200], [0, 1, 200], [0, 0, 1]]) @ [[1, 0, -50], [0, 1, 0], [0, -0.02, 1]]
    fit = anyview.Alignment(
        verified=True, matrix=matrix, moving_size=(100, 100), fixed_grid=PixelGrid((400, 400))
    )
    result = fit.warp(np.full((100, 100), 255, np.uint8))
    assert result[205:].any()
    assert not result[:195].any()


def test_sparse_stars_align_though_hot_pixels_stay_put():
    rng = np.random.default_rng(0)
    stars, hot = rng.uniform(90, 310, (14, 2)), tuple(rng.integers(0, 400, (2, 60)))
    truth = np.vstack([cv2.getRotationMatrix2D((200, 200), 70, 1), [0, 0, 1]])

    def sky(places):
        across, down = (np.exp(-0.2 * (np.arange(400) - places[:, [n]]) ** 2) for n in (0, 1))
        pixels = 3000 * down.T @ across + rng.normal(1000, 10, (400, 400))
        pixels[hot] = 30000
        return pixels.astype(np.uint16)

    fit = anyview.align(sky(stars), sky(transform_points(truth, stars)))
    np.testing.assert_allclose(fit.map(stars), transform_points(truth, stars), atol=0.1)


def test_a_geotiff_keeps_its_bands_and_no_data_and_takes_the_fixed_place(run, photo, tmp_path):
    bands = np.moveaxis(np.dstack([photo, photo[..., :2]]), 2, 0).astype(np.int16) * 20 + 1000
    moving, place = bands[:, 20:380, 30:570].copy(), rasterio.Affine(2, 0, 500_000, 0, -2, 5_200_000)
    moving[:, 100:150, 100:150] = -9999
    for name, pixels in (("moving", moving), ("fixed", bands)):
        shape = *pixels.shape[:0:-1], 5
        with rasterio.open(
            tmp_path / f"{name}.tif",
            "w",
            "GTiff",
            *shape,
            "EPSG:32633",
            place,
            "int16",
            -9999,
            compress="zstd",
        ) as file:
            file.write(pixels)
    status, out, _ = run(
        "align",
        tmp_path / "moving.tif",
        tmp_path / "fixed.tif",
        "--out",
        tmp_path / "a.tif",
        "--band",
        2,
        "--json",
    )
    assert (status, json.loads(out)["shift_metres"]) == (0, pytest.approx([60, -40], abs=0.1))
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.crs, file.transform, file.dtypes) == ("EPSG:32633", place, ("int16",) * 5)
        result = file.read(masked=True)
    assert result.mask[:, 121:169, 131:179].all()
    assert result.min() > 900
    assert np.abs(result - bands).mean() < 3


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_channels_stored_as_pages_are_all_warped(photo, tmp_path, kind):
    channels = np.moveaxis(np.dstack([photo, photo[..., :2] // 2]), 2, 0).astype(np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", channels, metadata={"axes": "CYX"}, photometric="minisblack", **{kind: True}
    )
    shift(5, 0, (600, 400)).warp_file(tmp_path / "a.tif", tmp_path / "b.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif")[..., 5:], channels[..., :-5])


def test_an_array_is_warped_into_a_file(photo, tmp_path):
    shift(5, 0, (600, 400)).warp_file(photo, tmp_path / "a.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif")[:, 5:], photo[:, :-5])


def test_warp_moves_points_and_pictures_and_spares_its_inputs(run, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shift(5, -2, (600, 400)).save("fit.json")
    write_pixels(tmp_path / "a.png", photo)
    (tmp_path / "p.csv").write_text("name;X;Y\n=cell;1,5;20\n")
    assert run("warp", "p.csv", "--with", "fit.json", "--out", "q.csv")[0] == 0
    assert (tmp_path / "q.csv").read_text() == "name;X;Y\n=cell;6,5000;18,0000\n"
    assert run("warp", "a.png", "--with", "fit.json", "--out", "b.png")[0] == 0
    np.testing.assert_array_equal(read_pixels("b.png")[:-2, 5:], photo[2:, :-5])
    assert run("warp", "a.png", "--with", "fit.json", "--out", "new/../a.png")[0] == 2
