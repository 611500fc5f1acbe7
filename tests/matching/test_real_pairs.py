"""Floors on correct matches between two real photos, which untrained weights do not reach."""

import cv2
import numpy as np
import pytest
import torch
from scenes import similarity, transfer, warped
from skimage import data

import anyview
from anyview.matching.network.modules import save_model
from anyview.nn import GIFT

LEFT, RIGHT, DISPARITY = data.stereo_motorcycle()
SLANT = similarity(RIGHT, 25, 1) @ np.array([[0.36, 0, 230], [0, 1, 0], [-2e-4, 0, 1.05]])


def at_night(picture):
    """Dark and noisy, with the brightest parts darkest and uneven pools of light."""
    rng, grey = np.random.default_rng(0), cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    pools = np.exp(
        0.7 * cv2.resize(rng.normal(size=(14, 20)), grey.shape[::-1], interpolation=cv2.INTER_CUBIC)
    )
    night = np.interp(grey, [0, 40, 140, 255], [25, 5, 60, 10]) * pools + rng.normal(0, 4, grey.shape)
    return night.clip(0, 255).astype(np.uint8)


# The change to the right-hand photo, and floors on correct nearest descriptors and on correct matches.
VIEWS = {
    "rotated": (similarity(RIGHT, 112, 1), RIGHT, 320, 200),
    "zoomed": (similarity(RIGHT, -65, 0.4), RIGHT, 310, 160),
    "slanted": (SLANT, RIGHT, 200, 120),
    "night": (similarity(RIGHT, 20, 0.9), at_night(RIGHT), 60, 60),
}


def is_correct(points0, points1, change):
    x, y = np.rint(points0).astype(int).T
    on_right = points0 - np.nan_to_num(DISPARITY[y, x], posinf=1e4)[:, None] * (1, 0)
    return np.linalg.norm(transfer(change, on_right) - points1, axis=1) < 3


def correct_counts(name, model):
    change, right, *_ = VIEWS[name]
    one, other = (anyview.extract(p, model=model, max_keypoints=1024) for p in (LEFT, warped(right, change)))
    nearest = other.keypoints[(one.descriptors @ other.descriptors.T).argmax(1)]
    result = anyview.match(one, other)
    matched = is_correct(result.points0, result.points1, change)
    return is_correct(one.keypoints, nearest, change).sum(), matched.sum()


@pytest.mark.parametrize("name", VIEWS)
def test_shipped_weights_reach_the_floors(name):
    assert (np.array(correct_counts(name, "gift-polar")) >= VIEWS[name][2:]).all()


@pytest.mark.parametrize("name", VIEWS)
def test_random_weights_do_not(name, tmp_path):
    torch.manual_seed(0)
    save_model(GIFT(), tmp_path / "random")
    assert (np.array(correct_counts(name, tmp_path / "random")) < VIEWS[name][2:]).all()
