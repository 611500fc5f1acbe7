"""Mosaics of photos: turned, in perspective, and round a tripod."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skimage import data
from specimens import round_a_tripod, tissue

import anyview
from anyview.media.images import read_pixels, write_pixels
from anyview.registration.geometry.transforms import transform_points

WORLD = tissue((1440, 720)) + 20


def viewing_rays(joined, size=(200, 260)):
    rays = np.array([matrix @ (*np.subtract(size, 1) / 2, 1) for matrix in joined.matrices.values()])
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def test_a_mosaic_joins_turned_tiles_evens_them_and_names_a_stray(photo, tmp_path):
    corners = {"c": (0, 0), "a": (250, 0), "d": (0, 150), "b": (250, 150)}
    for turns, (name, (x, y)) in enumerate(corners.items()):
        tile = np.uint8(photo[y : y + 250, x : x + 350] * (1 - 0.08 * turns))
        write_pixels(tmp_path / f"tiles/{name}.png", np.rot90(tile, turns))
    write_pixels(tmp_path / "tiles/stray.png", data.astronaut()[:250, :350])
    result = anyview.mosaic(tmp_path / "tiles", tmp_path / "m.png")
    assert list(result.left_out) == ["stray.png"]
    joined = read_pixels(tmp_path / "m.png")[..., :3]
    back = cv2.warpPerspective(joined, np.linalg.inv(result.matrices["c.png"]), (600, 400))[5:-5, 5:-5]
    assert np.corrcoef(back.ravel(), photo[5:-5, 5:-5].ravel())[0, 1] > 0.995


def test_a_mosaic_from_one_spot(photo, tmp_path):
    wide, narrow = (
        np.array([[f, 0, x], [0, f, y], [0, 0, 1]]) for f, x, y in ((450, 300, 200), (600, 149.5, 139.5))
    )
    truths = [
        wide @ Rotation.from_euler("y", angle, degrees=True).as_matrix() @ np.linalg.inv(narrow)
        for angle in (-15, 0, 15)
    ]
    views = [
        cv2.warpPerspective(photo, np.linalg.inv(truth), (300, 280), flags=cv2.INTER_CUBIC)
        for truth in truths
    ]
    first, _, last = anyview.mosaic(views, tmp_path / "m.jpg").matrices.values()
    points = np.array([[0, 0], [299, 279.0]])
    found, true = (transform_points(np.linalg.inv(a) @ b, points) for a, b in ((first, last), truths[::2]))
    np.testing.assert_allclose(found, true, atol=3)  # two whole images from what was matched


@pytest.mark.parametrize("distortion", [-0.03, 0.06])
def test_a_circle_closes_though_two_walls_look_alike(distortion):
    world = WORLD.copy()
    world[300:420, 800:910] = world[300:420, 80:190]
    joined = anyview.mosaic(round_a_tripod(world, 12, distortion=distortion)[0])
    assert (joined.transform, joined.projection) == ("rotation", "sphere")
    rays = viewing_rays(joined)
    np.testing.assert_allclose(np.degrees(np.arccos((rays * np.roll(rays, 1, 0)).sum(1))), 30, atol=0.05)
    assert joined.distortion == pytest.approx(distortion, abs=0.003)
    assert joined.image.shape[1] == pytest.approx(2 * np.pi * 230, abs=4)


def test_a_panorama_is_level_though_the_camera_leans():
    joined = anyview.mosaic(round_a_tripod(WORLD, 12, pitch=12, roll=4)[0], transform="rotation")
    np.testing.assert_allclose(np.degrees(np.arcsin(viewing_rays(joined)[:, 1])), -12, atol=0.1)


@pytest.mark.parametrize(("exposure", "is_evened"), [("auto", True), ("even", True), ("keep", False)])
def test_photos_are_evened_and_their_gains_reported(exposure, is_evened):
    exposures = np.array([1, 0.9, 0.75, 0.65])
    photos = [
        np.uint8(gain * photo) for gain, photo in zip(exposures, round_a_tripod(WORLD, 12)[0], strict=False)
    ]
    gains = np.array([*anyview.mosaic(photos, exposure=exposure).gains.values()])
    np.testing.assert_allclose(gains / gains[0], 1 / exposures if is_evened else 1, rtol=0.02)


def test_a_transform_that_cannot_fit_is_refused():
    with pytest.raises(anyview.AnyviewError, match=r"translation misses by .* try --transform rotation"):
        anyview.mosaic(round_a_tripod(WORLD, 10, (300, 260), 190)[0][:3], transform="translation")
