import numpy as np
import pytest
import torch
from scenes import similarity, transfer, warped

import anyview
from anyview.matching.features.detect import detect
from anyview.matching.network.modules import save_model
from anyview.matching.options import FeatureOptions
from anyview.media.images import GreyImage
from anyview.nn import GIFT


@pytest.mark.parametrize("sigma", [1.5, 3, 7, 16])
def test_a_blob_is_found_at_its_centre_and_scale(sigma):
    y, x = np.mgrid[:200, :240]
    blob = np.exp(-((x - 120.3) ** 2 + (y - 97.6) ** 2) / (2 * sigma**2)).astype(np.float32)
    found = detect(GreyImage(blob, None, (240, 200)), 1, FeatureOptions())
    np.testing.assert_allclose(found.points[0], (120.3, 97.6), atol=0.03 * sigma)
    assert found.scales[0] == pytest.approx(sigma, rel=0.2)


def test_extract(photo):
    features = anyview.extract(photo, max_keypoints=500)
    assert features.image_size == (600, 400)
    assert features.keypoints.shape == (500, 2)
    assert features.keypoints.dtype == features.descriptors.dtype == np.float32
    assert (np.diff(features.scores) <= 0).all()
    np.testing.assert_allclose(np.linalg.norm(features.descriptors, axis=1), 1, atol=1e-5)
    again = anyview.describe(photo, features.keypoints, scales=features.scales)
    np.testing.assert_allclose(again, features.descriptors, atol=1e-3)


@pytest.mark.parametrize("picture", [np.zeros((1, 1)), np.full((300, 300, 3), 200, np.uint8)])
def test_blank_pictures_have_no_keypoints(picture):
    features = anyview.extract(picture)
    assert (features.keypoints.shape, features.descriptors.shape) == ((0, 2), (0, 128))


def test_transparent_pixels_hold_no_keypoints(photo):
    alpha = np.zeros(photo.shape[:2], np.uint8)
    alpha[100:300, 200:400] = 255
    keypoints = anyview.extract(np.dstack([photo, alpha])).keypoints
    assert len(keypoints) > 100
    assert ((keypoints > (200, 100)) & (keypoints < (399, 299))).all()


@pytest.mark.parametrize(("degrees", "zoom"), [(0, 1.5), (23, 1), (200, 1.3), (-100, 0.7)])
def test_bare_points_find_their_partners(photo, degrees, zoom):
    truth = similarity(photo, degrees, zoom)
    points = np.random.default_rng(0).uniform((200, 100), (400, 300), (200, 2))
    before = anyview.describe(photo, points.tolist())
    after = anyview.describe(warped(photo, truth), torch.tensor(transfer(truth, points)))
    assert (np.linalg.norm(points[(before @ after.T).argmax(1)] - points, axis=1) < 3).mean() > 0.8


def test_describe_agrees_with_the_plain_module(photo):
    points = torch.tensor([[100.0, 50.5], [599, 399]])
    expected = anyview.load_model()(torch.from_numpy(photo).permute(2, 0, 1)[None] / 255, points[None])[0]
    np.testing.assert_allclose(anyview.describe(photo, points), expected.detach(), atol=0.02)
    assert anyview.describe(photo, []).shape == (0, 128)


@pytest.mark.parametrize(
    ("points", "scales", "cause"),
    [
        ([1, 2, 3], None, r"\(N, 2\)"),
        ([[np.nan, 1]], None, "finite"),
        ([[10, 550]], None, "outside the 600x400"),
        ("abc", None, "numbers"),
        ([[1, 1]], [0], "positive"),
        ([[1, 1]], [1, 1], "one for each"),
    ],
)
def test_bad_points_are_explained(photo, points, scales, cause):
    with pytest.raises(anyview.AnyviewError, match=cause):
        anyview.describe(photo, points, scales=scales)


def test_features_from_different_weights_are_not_compared(photo, tmp_path):
    save_model(GIFT(), tmp_path / "other.safetensors")
    other = anyview.extract(photo, model=tmp_path / "other.safetensors", max_keypoints=300)
    with pytest.raises(anyview.AnyviewError, match="one model for both"):
        anyview.match(anyview.extract(photo, max_keypoints=300), other)
    assert anyview.match(other, photo).verified


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_scales_far_past_the_image_all_describe_its_border(photo):
    descriptors = anyview.describe(photo, [[50, 60]] * 3, scales=[1e9, 1e30, 1e300])
    assert (descriptors[1:] @ descriptors[0]).min() > 0.999
