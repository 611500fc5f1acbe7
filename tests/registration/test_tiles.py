"""Mosaics of a stage's tiles: their places, with positions and without, and their values."""

import json

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from specimens import cut, scan, tissue, worst_offset

import anyview
from anyview.registration.mosaicking import run as mosaic_run
from anyview.registration.mosaicking.drawing.exposure import _drift
from anyview.registration.mosaicking.linking.by_correlation import Correlator

SCENE = tissue((900, 700))
CORNERS = scan(3, 2)
TILES = cut(SCENE, CORNERS)


def with_blanks(corners, *blank):
    """The scene with nothing in these tiles, nor in their neighbours' overlaps with them."""
    scene = SCENE.copy()
    for x, y in corners[list(blank)].astype(int):
        scene[y - 2 : y + 163, x - 2 : x + 203] = 100
    return cut(scene, corners)


def saved(folder, tiles):
    folder.mkdir()
    for index, tile in enumerate(tiles):
        tifffile.imwrite(folder / f"tile {index}.tif", tile)
    return folder


def test_tiles_are_joined_in_memory_and_keep_their_values():
    joined = anyview.mosaic(TILES)
    assert (joined.transform, joined.projection, set(joined.gains.values())) == ("translation", "plane", {1})
    assert worst_offset(joined, CORNERS) < 0.1
    assert 0.01 < joined.error < 0.2
    x, y = CORNERS[0] - joined.matrices["000000"][:2, 2]
    truth = cv2.warpAffine(SCENE, np.array([[1, 0, -x], [0, 1, -y]]), joined.image.shape[::-1])
    assert np.abs(joined.image - truth)[6:-6, 6:-6].mean() < 1.8


def test_a_lens_does_not_put_tiles_in_perspective():
    grid = np.dstack(np.meshgrid(np.linspace(-1, 1, 200), np.linspace(-1, 1, 200)))
    seen = (grid + 1) * 99.5 + 0.6 * grid * (grid**2).sum(2, keepdims=True)
    corners = scan(4, 1)
    joined = anyview.mosaic(
        [cv2.remap(SCENE, np.float32(seen + corner), None, cv2.INTER_CUBIC) for corner in corners]
    )
    assert joined.transform == "translation"
    assert worst_offset(joined, corners) < 3
    assert joined.error > 0.05


def test_tiles_that_are_slightly_turned_are_rigid():
    turns = [cv2.getRotationMatrix2D((100, 80), degrees, 1) for degrees in (0, 1.2, -0.8)]
    matrices = [
        turn + np.column_stack([np.zeros((2, 2)), corner])
        for turn, corner in zip(turns, scan(3, 1, (140, 0)), strict=True)
    ]
    joined = anyview.mosaic(
        [
            cv2.warpAffine(SCENE, one, (200, 160), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC)
            for one in matrices
        ]
    )
    assert joined.transform == "rigid"
    angles = np.degrees([np.arctan2(one[0, 1], one[0, 0]) for one in joined.matrices.values()])
    np.testing.assert_allclose(angles - angles[0], (0, 1.2, -0.8), atol=0.05)


@pytest.mark.parametrize("transform", ["translation", "rigid", "similarity", "affine", "homography"])
def test_the_users_transform_is_used(transform):
    # A narrow overlap does not fix a homography at the tile's far side.
    corners = scan(3, 2, (110, 90)) if transform == "homography" else CORNERS
    joined = anyview.mosaic(cut(SCENE, corners), transform=transform)
    assert joined.transform == transform
    assert worst_offset(joined, corners) < 2
    assert all(np.abs(matrix[:2, :2] - np.eye(2)).max() < 1e-12 for matrix in joined.matrices.values()) == (
        transform == "translation"
    )


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_the_pairs_that_are_tried_grow_with_the_overlaps(monkeypatch, is_shuffled):
    corners = scan(8, 8, (78, 60))
    corners = np.random.default_rng(0).permutation(corners) if is_shuffled else corners
    tried, link = set(), Correlator.link
    monkeypatch.setattr(Correlator, "link", lambda self, pair: (tried.add(pair), link(self, pair)))
    joined = anyview.mosaic(cut(SCENE, corners, (104, 86)))
    assert worst_offset(joined, corners) < 0.3
    assert len(tried) < 400  # of 2,016


@pytest.mark.parametrize("snakes", [False, True])
def test_blank_tiles_are_placed_by_the_grid(snakes):
    corners = scan(4, 3, snakes=snakes)
    joined = anyview.mosaic(with_blanks(corners, 3, 5))
    assert worst_offset(joined, corners) < 6
    assert joined.warnings == [
        "000003, 000005: matched no neighbour, and lie where the grid of the others put them"
    ]


def test_a_stray_is_not_placed_by_the_grid():
    stray = cut(tissue((300, 300), 7), [(0, 0)])
    assert list(anyview.mosaic([*cut(SCENE, scan(4, 1)), *stray]).left_out) == ["000004"]


def test_dust_and_a_scale_bar_do_not_pile_the_tiles_up():
    tiles, rng = np.array(cut(100 + (SCENE - 100) / 4, CORNERS)), np.random.default_rng(0)
    tiles[:, rng.integers(160, size=200), rng.integers(200, size=200)] = 0
    tiles[:, 140:146, 70:130] = 250
    assert worst_offset(anyview.mosaic(tiles), CORNERS) < 0.5


POSITION_FILES = {
    "TileConfiguration.txt": (
        "# Define the number of dimensions\ndim = 2\n\n",
        "{name}; ; ({x:.1f}, {y:.1f})\n",
        (1, 1),
    ),
    "pixels.csv": ("file,x,y\n", "{name},{x:.1f},{y:.1f}\n", (1, 1)),
    "stage.csv": (
        "Scan of 3 May\r\n\r\nName;X (mm);Y (mm)\r\n",
        "C:\\scan\\{name};{x:.5f};{y:.5f}\r\n",
        (0.001, -0.001),
    ),
    "flipped.csv": ("file,x,y\n", "{name},{x:.1f},{y:.1f}\n", (-1, 1)),
    "grid.csv": ("tile,row,column\n", "{name},{y:.0f},{x:.0f}\n", (1 / 165, 1 / 130)),
}


@pytest.mark.parametrize("file", POSITION_FILES)
def test_positions_place_what_matches_cannot(run, tmp_path, file):
    """The order says nothing here, so only the file can place the blank tile."""
    corners = np.random.default_rng(3).permutation(scan(3, 3))
    folder, (head, line, unit) = saved(tmp_path / "in", with_blanks(corners, 1)), POSITION_FILES[file]
    rows = (line.format(name=f"tile {index}.tif", x=x, y=y) for index, (x, y) in enumerate(corners * unit))
    (folder / file).write_text(head + "".join(rows))
    given = () if file == "TileConfiguration.txt" else ("--positions", folder / file)
    status, out, err = run("mosaic", folder, "--out", tmp_path / "m.tif", "--json", *given)
    offsets = np.array([*json.loads(out)["matrices"].values()], float)[:, :2, 2] - corners
    assert (status, np.ptp(np.delete(offsets, 1, 0), axis=0).max() < 0.3) == (0, True)
    assert np.ptp(offsets, axis=0).max() < 5
    assert "tile 1.tif: matched no neighbour" in err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "columns file, x and y"),
        ("file,x,y\nother.tif,0,0\n", "names 0 of the 6 pictures"),
        ("file,x,y\ntile 0.tif,0,left\n", "line 2: x and y must be numbers"),
        ("file,x,y\ntile 0.tif,0,0\ntile 0.tif,5,0\n", "line 3: tile 0.tif has another position"),
        ("dim = 2\ntile 0.tif 0 0\n", "line 2: expected a tile"),
        (
            "file,x,y\ntile 0.tif,0,0\ntile 1.tif,165,0\ntile 2.tif,330,0\ntile 3.tif,0,9e6\n",
            "tile 3.tif is the furthest out",
        ),
    ],
)
def test_bad_positions_are_refused_by_their_cause(tmp_path, text, cause):
    (tmp_path / "positions.csv").write_text(text)
    with pytest.raises(anyview.AnyviewError, match=cause):
        anyview.mosaic(saved(tmp_path / "in", TILES), positions=tmp_path / "positions.csv")


def test_an_ome_stage_places_tiles_that_do_not_overlap(tmp_path):
    corners = scan(2, 2, (200, 160), jitter=0)
    with tifffile.TiffWriter(tmp_path / "scan.ome.tif") as file:
        for tile, (x, y) in zip(cut(SCENE, corners, noise=0), corners / 2, strict=True):
            plane = {"PositionX": [x], "PositionXUnit": ["µm"], "PositionY": [y], "PositionYUnit": ["µm"]}
            file.write(
                tile, metadata={"axes": "YX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Plane": plane}
            )
    joined = anyview.mosaic(tmp_path / "scan.ome.tif", tmp_path / "m.tif")
    assert joined.error is None
    assert (joined.image == np.rint(SCENE[10:330, 10:410])).all()
    assert anyview.open_image(tmp_path / "m.tif").metadata.pixel_size == (0.5, 0.5, "µm")


def test_geotiffs_are_matched_and_stay_on_their_map(tmp_path):
    place = rasterio.Affine(2, 0, 600_000, 0, -2, 4_000_000)
    for index, (tile, corner) in enumerate(zip(TILES, CORNERS, strict=True)):
        claimed = place @ rasterio.Affine.translation(*corner + 4 * (index == 2))
        with rasterio.open(
            tmp_path / f"{index}.tif", "w", "GTiff", 200, 160, 1, "EPSG:32632", claimed, "uint16"
        ) as file:
            file.write(tile, 1)
    joined = anyview.mosaic(tmp_path, tmp_path / "m.tif")
    with rasterio.open(tmp_path / "m.tif") as file:
        assert file.crs == "EPSG:32632"
        found = [~place @ (file.transform @ tuple(matrix[:2, 2])) for matrix in joined.matrices.values()]
    np.testing.assert_allclose(found, CORNERS, atol=0.15)


def test_measurements_are_evened_only_on_request():
    gains = np.array([1.1, 0.8, 1.1, 0.9, 1.2, 0.9])  # with no slope, which could as well be shading
    shading = np.linspace(1, 0.8, 200)
    tiles = [np.uint16(40 * gain * shading * tile) for gain, tile in zip(gains, TILES, strict=True)]
    assert set(anyview.mosaic(tiles).gains.values()) == {1}
    evened = np.array([*anyview.mosaic(tiles, exposure="even").gains.values()]) * gains
    assert np.ptp(evened) < 0.02


def test_shading_that_all_tiles_share_is_no_gain():
    tiles = [
        np.uint8(tile * np.linspace(1, 0.75, 200))[..., None].repeat(3, 2) for tile in cut(SCENE, scan(5, 1))
    ]
    assert set(anyview.mosaic(tiles).gains.values()) == {1}
    np.testing.assert_allclose([*anyview.mosaic(tiles, exposure="even").gains.values()], 1, atol=0.02)


def test_an_exposure_that_drifts_along_a_row_is_evened():
    exposures = 0.88 ** np.arange(5)
    tiles = [
        np.uint8(exposure * tile)[..., None].repeat(3, 2)
        for exposure, tile in zip(exposures, cut(SCENE, scan(5, 1)), strict=True)
    ]
    evened = exposures * [*anyview.mosaic(tiles).gains.values()]
    np.testing.assert_allclose(evened / evened.mean(), 1, atol=0.05)


def test_drift_is_judged_along_each_axis_and_only_by_tiles_that_show_something():
    y = np.linspace(-1, 1, 40)[:, None].repeat(50, 1)
    lit, clipped, black = 100 * np.exp(0.2 * y), np.full_like(y, 255), np.zeros_like(y)
    tiles = [lit, lit, clipped, clipped, clipped, black]
    # The tiles show most of the slope in y, so that one is the lamp's. They show none of that in x.
    assert _drift(np.array([0.1, 0.25]), tiles, darkest=10, brightest=247) == pytest.approx(
        [0.1, 0], abs=1e-6
    )


def test_what_is_masked_is_not_drawn():
    tiles, mask = np.array(TILES), np.ones((160, 200), bool)
    tiles[:, 155:], mask[153:] = 5000, False
    joined = anyview.mosaic(tiles, mask=mask)
    assert worst_offset(joined, CORNERS) < 0.2
    assert joined.image.max() < 300


def test_the_layout_is_applied_to_small_labels_and_to_another_channel():
    joined, rng = anyview.mosaic(TILES), np.random.default_rng(0)
    labels = [
        np.kron(rng.choice([0, 10, 500, 70_000], (80, 100)), np.ones((2, 2))).astype(np.uint32) for _ in TILES
    ]
    drawn = joined.apply(labels)
    assert (drawn.shape, set(np.unique(drawn))) == (joined.image.shape, {0, 10, 500, 70_000})
    assert len(np.unique(joined.apply(labels, nearest=False))) > 1000
    other = joined.apply([1e7 + tile / 1000 for tile in TILES])
    assert np.abs((other - 1e7) * 1000 - joined.image)[6:-6, 6:-6].mean() < 1
    with pytest.raises(anyview.AnyviewError, match="is 100x160, but its place in the layout is 200x160"):
        joined.apply([tile[:, :100] for tile in TILES])


def test_a_large_mosaic_is_a_pyramidal_ome_tiff(tmp_path, monkeypatch):
    monkeypatch.setattr(mosaic_run, "_PYRAMID_SIDE", 500)
    monkeypatch.setattr(mosaic_run, "_KEPT_BYTES", 0)
    monkeypatch.setattr("anyview.media.images.formats.tiff.writing._TOP_LEVEL_SIDE", 200)
    monkeypatch.setattr("anyview.media.images.formats.tiff.writing.LARGE_SAMPLES", 0)
    about = anyview.Metadata(channel_names=("DAPI", "GFP"), pixel_size=anyview.PixelSize(0.3, 0.3, "µm"))
    tiles = [
        anyview.Image.from_array(np.array([tile, 3 * tile]), ("channel", "y", "x"), about) for tile in TILES
    ]
    joined = anyview.mosaic(tiles, tmp_path / "m.tif")
    with tifffile.TiffFile(tmp_path / "m.tif") as file:
        assert (file.is_ome, file.pages[0].is_tiled, "GFP" in file.ome_metadata) == (True, True, True)
        full, half, _ = (level.asarray() for level in file.series[0].levels)
    assert (full == np.moveaxis(anyview.mosaic(tiles).image, 2, 0)).all()
    assert (joined.image[..., 1] == full[1]).all()
    height, width = half.shape[1:]
    assert (
        np.abs(full[:, : 2 * height, : 2 * width].reshape(2, height, 2, width, 2).mean((2, 4)) - half).max()
        <= 1
    )


def test_rows_and_columns_that_no_match_can_scale_are_not_taken_for_pixels(tmp_path):
    folder = saved(tmp_path / "in", cut(SCENE, scan(2, 1, (300, 0))))
    (tmp_path / "grid.csv").write_text("file,row,column\ntile 0.tif,0,0\ntile 1.tif,0,1\n")
    joined = anyview.mosaic(folder, positions=tmp_path / "grid.csv")
    assert (joined.image, len(joined.left_out)) == (None, 2)
    assert "their unit is unknown" in joined.warnings[0]
