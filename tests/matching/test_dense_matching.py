import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data
from streets import GROUND, NEAR_HOUSE, SKY, street

import anyview
from anyview.matching.dense.flow import pixel_grid
from anyview.matching.dense.options import GrazingOptions
from anyview.matching.dense.strips import EpipolarPair
from anyview.matching.matches import Matches


@pytest.fixture(scope="module")
def scene():
    """A rippled picture; the plain one rotated a quarter, with a part hidden; each pixel's true place."""
    source = data.astronaut()[:280, 100:420]
    grid = pixel_grid((240, 380))
    rippled = grid + 6 * np.sin(grid[..., ::-1] / 30) + np.float32([10, 15])
    covered = source.copy()
    covered[170:250, 30:110] = data.gravel()[:80, :80, None]
    truth = np.dstack([rippled[..., 1], 319 - rippled[..., 0]])
    return cv2.remap(data.astronaut()[:, 100:], rippled, None, cv2.INTER_CUBIC), np.rot90(covered), truth


@pytest.fixture(scope="module")
def result(scene):
    return anyview.dense(*scene[:2])


def test_a_non_rigid_rotated_pair_is_matched_pixel_by_pixel(scene, result):
    errors = np.linalg.norm(pixel_grid((240, 380)) + result.flow - scene[2], axis=2)
    assert (errors[:140, :290] < 1.5).mean() > 0.9
    assert (result.confidence[:140, :290] > 0.5).mean() > 0.85


def test_hidden_and_unseen_parts_get_low_confidence(result):
    assert (result.confidence[170:220, 35:85] < 0.5).mean() > 0.9
    assert result.confidence[:, 325:].max() < 0.5


@pytest.fixture(scope="module")
def walked():
    scene = street(step=4.5)
    result = anyview.dense(*scene.images)
    is_right = np.linalg.norm(pixel_grid(scene.surfaces.shape) + result.flow - scene.truth, axis=2) < 3
    return scene, is_right & scene.is_seen, result.confidence > 0.5


def test_ground_that_is_sheared_by_three_pixels_a_row_is_matched(walked):
    scene, is_right, is_confident = walked
    assert (is_right & is_confident)[scene.is_seen & (scene.surfaces == GROUND)].mean() > 0.7
    assert is_right[is_confident & (scene.surfaces != SKY)].mean() > 0.93


def test_paving_that_fits_a_slab_further_on_is_not_confident():
    scene = street(step=3, slab=20, grain=0.004)
    result = anyview.dense(*scene.images)
    is_wrong = np.linalg.norm(pixel_grid(scene.surfaces.shape) + result.flow - scene.truth, axis=2) > 3
    is_confident = result.confidence > 0.5
    assert (is_wrong & is_confident)[scene.surfaces == GROUND].mean() < 0.1
    assert is_confident[scene.is_seen & (scene.surfaces == NEAR_HOUSE)].mean() > 0.8


def test_a_rigid_scene_with_no_bare_place_needs_no_search():
    blank = np.zeros((50, 50), np.float32)
    assert not len(EpipolarPair(blank, blank, np.eye(3), 1).search(Matches.none(), GrazingOptions().blind))


def test_the_sky_is_not_confident_even_beside_a_roof(walked):
    scene, _, is_confident = walked
    distances = cv2.distanceTransform((scene.surfaces == SKY).view(np.uint8), cv2.DIST_L2, 3)
    assert is_confident[(distances > 3) & (distances < 15)].mean() < 0.05
    assert is_confident[scene.is_seen & (scene.surfaces > GROUND)].mean() > 0.7


def test_points_are_read_from_the_same_field(result):
    places, confidence = result.at([[200, 50], [0, 0]])
    np.testing.assert_allclose(places, [result.flow[50, 200] + (200, 50), result.flow[0, 0]], atol=1e-3)
    np.testing.assert_allclose(confidence, result.confidence[[50, 0], [200, 0]], atol=1e-5)
    with pytest.raises(anyview.AnyviewError, match="outside"):
        result.at([[50, 300]])


def test_the_command_writes_full_size_files_that_others_read(run, photo, tmp_path, monkeypatch):
    monkeypatch.setattr("anyview.matching.dense.matcher.WORKING_PIXELS", 50_000)
    monkeypatch.setattr("anyview.matching.dense.result._STRIP_PIXELS", 70_000)
    Image.fromarray(photo).save(tmp_path / "a.png")
    Image.fromarray(photo[20:, 50:]).save(tmp_path / "b.png")
    status, out, _ = run("dense", tmp_path / "a.png", tmp_path / "b.png", "--out", tmp_path / "out")
    assert status == 0
    assert "matched with confidence" in out
    stored = np.load(tmp_path / "out/flow.npz")
    assert (stored["version"], stored["flow"].shape, stored["confidence"].shape) == (
        1,
        (400, 600, 2),
        (400, 600),
    )
    np.testing.assert_array_equal(cv2.readOpticalFlow(str(tmp_path / "out/flow.flo")), stored["flow"])
    np.testing.assert_allclose(np.median(stored["flow"], axis=(0, 1)), (-50, -20), atol=0.2)
    warped = np.asarray(Image.open(tmp_path / "out/warped.png"))
    assert np.abs(warped[40:, 70:].astype(int) - photo[40:, 70:]).mean() < 5
    assert Image.open(tmp_path / "out/flow.png").size == (600, 400)


def test_unrelated_and_tiny_pictures_have_no_confidence(run, photo, tmp_path):
    assert not anyview.dense(photo, data.camera()).verified
    Image.new("L", (1, 1)).save(tmp_path / "dot.png")
    status, out, _ = run("dense", tmp_path / "dot.png", tmp_path / "dot.png", "--out", tmp_path)
    assert (status, out) == (1, "No overlap found.\n")
    assert np.load(tmp_path / "flow.npz")["confidence"].tolist() == [[0]]


def test_a_dense_model_serves_match_extract_and_describe(photo):
    picture = photo[100:300, 150:400]
    features = anyview.extract(picture, model="gift-dense")
    described = anyview.describe(picture, features.keypoints, model="gift-dense")
    np.testing.assert_allclose(described, features.descriptors, atol=1e-5)
    assert anyview.match(features, np.rot90(picture, 3)).rotation == pytest.approx(-90, abs=1)
    with pytest.raises(anyview.AnyviewError, match="use one model"):
        anyview.match(features, anyview.extract(picture))
