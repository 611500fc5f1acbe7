import cv2
import kornia.feature
import numpy as np
import pytest
import torch
from scenes import similarity, transfer, warped
from tolerances import SAMPLING_ERROR

import anyview
from anyview.nn import KorniaDescriptor


@torch.no_grad()
@pytest.mark.parametrize("model", ["gift-polar", "gift-dense"])
def test_it_matches_inside_kornias_local_feature(model, photo):
    picture = np.ascontiguousarray(photo[80:320, 160:400, 1])
    truth = similarity(picture, 110, 1.2)
    feature = kornia.feature.LocalFeature(
        kornia.feature.ScaleSpaceDetector(150), KorniaDescriptor(anyview.load_model(model))
    )
    images = torch.tensor(np.stack([picture, warped(picture, truth)]))[:, None] / 255
    lafs, _, descriptors = feature(images)
    assert descriptors.shape == (2, 150, 128)
    _, pairs = kornia.feature.match_smnn(*descriptors, 0.85)
    points0, points1 = (lafs[i, pairs[:, i], :, 2].numpy() for i in (0, 1))
    is_right = np.linalg.norm(transfer(truth, points0) - points1, axis=1) < 3
    assert is_right.sum() > 25
    assert is_right.mean() > 0.7


@torch.no_grad()
def test_a_kornia_frame_of_six_scales_is_our_keypoint(photo):
    grey, points, scales = photo[..., 1], torch.tensor([[200.0, 150], [330, 260]]), torch.tensor([2.0, 4])
    lafs = kornia.feature.laf_from_center_scale_ori(points[None], 6 * scales[None, :, None, None])
    descriptors = KorniaDescriptor(anyview.load_model())(torch.tensor(grey)[None, None] / 255, lafs)
    np.testing.assert_allclose(
        descriptors[0], anyview.describe(grey, points, scales=scales), atol=1e-4 + SAMPLING_ERROR
    )


def test_keypoints_go_to_opencv_and_back(photo):
    features = anyview.extract(photo, max_keypoints=50)
    keypoints = anyview.to_opencv(features)
    np.testing.assert_array_equal(cv2.KeyPoint_convert(keypoints), features.keypoints)
    points, scales = anyview.from_opencv(keypoints)
    np.testing.assert_array_equal(points, features.keypoints)
    np.testing.assert_array_equal(scales, features.scales)
    assert [array.shape for array in anyview.from_opencv(())] == [(0, 2), (0,)]
    with pytest.raises(anyview.AnyviewError, match="KeyPoint"):
        anyview.from_opencv(points)


def test_opencv_and_we_agree_on_a_blobs_scale():
    y, x = np.indices((120, 120))
    blob = (255 * np.exp(-((x - 60) ** 2 + (y - 55) ** 2) / (2 * 5.0**2))).astype(np.uint8)
    points, scales = anyview.from_opencv(cv2.SIFT_create(1, enable_precise_upscale=True).detect(blob))
    ours = anyview.extract(blob, max_keypoints=1)
    np.testing.assert_allclose(ours.keypoints[0], points[0], atol=0.2)
    assert ours.scales[0] == pytest.approx(scales[0], rel=0.1)
