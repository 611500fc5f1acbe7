from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import degrees_apart, similarity, transfer, warped

from anyview.matching.extraction import open_features
from anyview.matching.features.tilts import tilted_keypoints
from anyview.matching.matches import Matches
from anyview.matching.network.describer import describe_at, get_describer
from anyview.matching.options import EFFORTS
from anyview.matching.refine.surfaces import settle_claims
from anyview.matching.tentative.consistency import locally_consistent
from anyview.matching.tentative.nearest import _shortlist, match_nearest

OPTIONS = EFFORTS["auto"]


def opened(picture):
    return open_features(picture, get_describer("gift-polar", "cpu"))


def exact_matches(points, homography):
    maps = np.broadcast_to(homography[:2, :2], (len(points), 2, 2))
    return Matches(points, transfer(homography, points), maps, np.ones(len(points)), np.ones(len(points)))


@pytest.mark.parametrize("count", [3, 95, 96, 1001])
def test_the_shortlist_is_exact(count):
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.nn.functional.normalize(torch.randn(n, 16, generator=generator)) for n in (700, count))
    assert torch.equal(_shortlist(a, b, 6), (a @ b.T).topk(min(6, count)).indices)


@pytest.mark.parametrize(("degrees", "zoom"), [(22.5, 1), (-110, 2), (170, 0.6)])
def test_group_features_tell_each_match_its_rotation_and_zoom(photo, degrees, zoom):
    truth = similarity(photo, degrees, zoom)
    matches = match_nearest(
        opened(photo).strongest(800), opened(warped(photo, truth)).strongest(800), OPTIONS.tentative
    )
    right = matches[np.linalg.norm(transfer(truth, matches.points0) - matches.points1, axis=1) < 2]
    assert len(right) > 90
    assert np.median(degrees_apart(np.degrees(right.rotations), degrees)) < 3
    assert np.median(right.zooms) == pytest.approx(zoom, rel=0.05)


@pytest.mark.parametrize("error", [0.8, 1.25])
def test_group_features_correct_a_wrong_keypoint_scale(photo, error):
    picture = opened(photo)
    true = picture.strongest(300)
    mistaken = describe_at(picture.reader, true.points, true.frames * error)
    assert (
        abs(np.log(np.median(match_nearest(true, mistaken, OPTIONS.tentative).zooms)))
        < abs(np.log(error)) / 2
    )


def test_neighbours_keep_right_matches_among_five_times_as_many_wrong(photo):
    rng = np.random.default_rng(0)
    right = exact_matches(rng.uniform(100, 300, (60, 2)), similarity(photo, 70, 1.5))
    wrong = replace(
        exact_matches(rng.uniform(0, 600, (300, 2)), np.eye(3)), points1=rng.uniform(0, 600, (300, 2))
    )
    kept = locally_consistent(right + replace(wrong, scores=np.zeros(300)), OPTIONS.tentative)
    assert (kept.scores == 1).sum() == 60
    assert (kept.scores == 0).sum() < 10


@pytest.mark.parametrize(("degrees", "zoom"), [(-70, 2.5), (70, 1 / 2.5)])
def test_neighbours_reject_a_rotation_or_zoom_of_the_wrong_sign(photo, degrees, zoom):
    right = exact_matches(np.random.default_rng(0).uniform(100, 300, (60, 2)), similarity(photo, 70, 2.5))
    claimed = exact_matches(right.points0, similarity(photo, degrees, zoom))
    assert len(locally_consistent(replace(right, maps=claimed.maps), OPTIONS.tentative)) == 0


def test_a_look_alike_loses_to_the_wider_surface_but_a_separate_object_stays():
    grid = np.mgrid[:200:10, :200:10].reshape(2, -1).T.astype(float)
    window, moved = grid[(grid < 50).all(1)] + 3, np.array([[1, 0, 80], [0, 1, 0], [0, 0, 1.0]])
    wall, look_alike, elsewhere = (
        exact_matches(grid, np.eye(3)),
        exact_matches(window, moved),
        exact_matches(window + 300, moved),
    )
    kept = settle_claims(wall + look_alike + elsewhere, 10, OPTIONS.refine)
    np.testing.assert_array_equal(kept.places(), (wall + elsewhere).places())


@pytest.mark.parametrize("direction", [0, 0.5, 2.1])
def test_tilted_keypoints_come_back_in_the_photo_frame(direction):
    y, x = np.mgrid[:200, :240]
    blob = np.exp(-((x - 130.3) ** 2 + (y - 87.6) ** 2) / 72)
    photo = opened(blob)
    found = tilted_keypoints(photo.image, photo.describer, (2, direction), 1, OPTIONS.features)
    np.testing.assert_allclose(found.points[0], (130.3, 87.6), atol=0.3)


def test_without_torchs_private_operators_the_network_runs_in_float(photo, monkeypatch):
    usual = opened(photo)
    monkeypatch.setattr("anyview.nn.descriptors.gift.has_onednn", lambda: False)
    in_float = open_features(photo, usual.describer.on("cpu"))
    assert not in_float.describer.is_quantised
    cosines = (usual.strongest(300).descriptors * in_float.strongest(300).descriptors).sum(1)
    assert cosines.median() > 0.99
