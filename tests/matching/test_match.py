import cv2
import numpy as np
import pytest
import torch
from scenes import degrees_apart, similarity, transfer, warped
from skimage import data

import anyview

WARPS = [(0, 1), (20, 1), (-70, 1.4), (90, 1), (180, 0.7), (135, 3), (-157, 0.4)]


def check_recovered(result, truth):
    assert result.verified
    assert result.model == "homography"
    expected = transfer(truth, result.points0)
    residuals = result.points1 - expected
    assert np.linalg.norm(residuals, axis=1).mean() < 0.5
    assert np.abs(residuals.mean(0)).max() < 0.08, "biased"
    assert np.linalg.norm(transfer(result.matrix, result.points0) - expected, axis=1).max() < 0.5


@pytest.mark.parametrize("effort", ["fast", "auto"])
@pytest.mark.parametrize(("degrees", "zoom"), WARPS)
def test_rotations_and_zooms_are_recovered(photo, degrees, zoom, effort):
    truth = similarity(photo, degrees, zoom)
    result = anyview.match(photo, warped(photo, truth), effort=effort)
    check_recovered(result, truth)
    assert degrees_apart(result.rotation, degrees) < 0.5
    assert result.zoom == pytest.approx(zoom, rel=0.02)


def test_rotation_is_anticlockwise_on_screen(photo):
    rotated = np.rot90(photo)  # the top right corner goes to the top left
    assert (rotated[0, 0] == photo[0, -1]).all()
    result = anyview.match(photo, rotated)
    assert result.rotation == pytest.approx(90, abs=0.2)
    check_recovered(result, np.array([[0, 1, 0], [-1, 0, 599], [0, 0, 1]]))


def test_perspective_is_recovered(photo):
    truth = np.array([[0.9, 0.35, -20], [-0.2, 1.1, 70], [9e-4, 3e-4, 1]])
    check_recovered(anyview.match(photo, warped(photo, truth)), truth)


def test_thorough_bridges_opposite_slants():
    picture = data.astronaut()
    first = similarity(picture, 0, 1) @ np.array([[0.33, 0, 170], [0, 1, 0], [0, 0, 1]])
    second = similarity(picture, 40, 1) @ np.array([[1, 0, 0], [0, 0.33, 170], [0, 0, 1]])
    result = anyview.match(warped(picture, first), warped(picture, second), effort="thorough")
    errors = transfer(second @ np.linalg.inv(first), result.points0) - result.points1
    assert len(errors) > 50
    assert np.median(np.linalg.norm(errors, axis=1)) < 1


def test_a_scene_with_depth_gives_a_fundamental_matrix_and_true_disparities():
    left, right, disparity = data.stereo_motorcycle()
    result = anyview.match(left, np.rot90(right))
    assert result.model == "fundamental"
    x0, x1 = (np.column_stack([p, np.ones(len(p))]) for p in (result.points0, result.points1))
    lines = x0 @ result.matrix.T
    assert np.median(np.abs((lines * x1).sum(1)) / np.hypot(lines[:, 0], lines[:, 1])) < 0.2
    x, y = np.rint(result.points0).astype(int).T
    errors = np.abs(result.points0[:, 0] - (right.shape[1] - 1 - result.points1[:, 1]) - disparity[y, x])
    assert np.median(errors[np.isfinite(errors)]) < 0.5


def test_large_pictures_give_coordinates_at_full_size(photo):
    large = cv2.resize(photo, (3000, 2000), interpolation=cv2.INTER_CUBIC)
    result = anyview.match(large, photo)
    check_recovered(result, np.array([[0.2, 0, -0.4], [0, 0.2, -0.4], [0, 0, 1]]))
    assert result.zoom == pytest.approx(0.2, rel=0.02)


def test_twelve_bit_pictures_match_eight_bit_ones(photo):
    truth = similarity(photo, 45, 1)
    check_recovered(anyview.match(photo.astype(np.uint16) * 16, warped(photo, truth)), truth)


@pytest.mark.parametrize("effort", ["fast", "auto", "thorough"])
@pytest.mark.parametrize(
    "other",
    [
        data.astronaut(),
        data.gravel(),
        np.zeros((1, 1), np.uint8),
        np.full((300, 200), 0.5),
        np.arange(900)[None],
        np.full((40, 40), np.nan),
        np.zeros((40, 40, 4), np.uint8),
    ],
    ids=["person", "gravel", "1x1", "blank", "one row", "nan", "transparent"],
)
def test_unrelated_and_empty_pictures_are_not_verified(photo, other, effort):
    result = anyview.match(other, photo, effort=effort)
    assert result.verified is False
    assert result.points0.shape == result.points1.shape == (0, 2)
    assert result.points0.dtype == np.float32
    assert (result.model, result.matrix, result.rotation, result.zoom) == (None,) * 4


def test_transparent_pixels_hold_no_matches(photo):
    cut_out = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
    cut_out[:, 300:, 3] = 0
    assert 200 < anyview.match(cut_out, photo).points0[:, 0].max() < 300
    assert 200 < anyview.match(photo, cut_out).points1[:, 0].max() < 300


def test_results_repeat_and_features_stand_in_for_pictures(photo):
    other = warped(photo, similarity(photo, 60, 1.5))
    expected, features = anyview.match(photo, other), anyview.extract(photo)
    assert expected.points0.dtype == expected.points1.dtype == np.float32
    for pair in [(photo, other), (features, other), (features, anyview.extract(other))]:
        result = anyview.match(*pair)
        np.testing.assert_array_equal(result.points1, expected.points1)
        np.testing.assert_array_equal(result.matrix, expected.matrix)


def test_the_number_of_threads_changes_nothing(photo, monkeypatch):
    truth, results = similarity(photo, 135, 2), []
    for threads in (1, 3):
        monkeypatch.setattr("anyview.threads.thread_count", lambda threads=threads: threads)
        results.append(anyview.match(photo, warped(photo, truth), effort="thorough"))
    check_recovered(results[0], truth)
    np.testing.assert_array_equal(results[0].points1, results[1].points1)


@pytest.mark.parametrize("turns", [0, 1])
def test_a_strip_longer_than_opencv_resamples_is_matched(turns):
    noise = np.random.default_rng(0).integers(0, 256, (15, 10_000), np.uint8)
    strip = np.rot90(cv2.resize(noise, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC), turns)
    result = anyview.match(strip, strip, effort="fast")
    assert np.abs(result.points1 - result.points0).max() < 0.5


@pytest.mark.parametrize("options", [{"effort": "hard"}, {"device": "tpu"}, {"model": "nope"}, {"seed": -1}])
def test_bad_options_are_named(photo, options):
    with pytest.raises(anyview.AnyviewError, match=str(*options.values())):
        anyview.match(photo, photo, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_recovers_the_same_warp(photo):
    truth = similarity(photo, 135, 2)
    check_recovered(anyview.match(photo, warped(photo, truth), effort="thorough", device="cuda"), truth)


def test_a_callers_autocast_changes_nothing(photo):
    expected = anyview.match(photo, np.rot90(photo), effort="fast")
    with torch.autocast("cpu", torch.bfloat16):
        np.testing.assert_array_equal(
            anyview.match(photo, np.rot90(photo), effort="fast").points1, expected.points1
        )
