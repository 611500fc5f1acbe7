from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import degrees_apart, similarity, transfer, warped

from anyview.matching.describer import get_describer
from anyview.matching.features import open_photo
from anyview.matching.matches import Matches
from anyview.matching.neighbours import agreeing
from anyview.matching.pairing import _shortlist, pair_up
from anyview.matching.surfaces import settle_claims
from anyview.matching.tilts import tilted_keypoints


def opened(picture):
    return open_photo(picture, get_describer("gift-polar", "cpu"))


def exact_matches(points, homography):
    maps = np.broadcast_to(homography[:2, :2], (len(points), 2, 2))
    return Matches(points, transfer(homography, points), maps, np.ones(len(points)), np.ones(len(points)))


@pytest.mark.parametrize("count", [3, 95, 96, 1001])
def test_the_shortlist_is_exact(count):
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.nn.functional.normalize(torch.randn(n, 16, generator=generator)) for n in (700, count))
    assert torch.equal(_shortlist(a, b), (a @ b.T).topk(min(6, count)).indices)


@pytest.mark.parametrize(("degrees", "zoom"), [(22.5, 1), (-110, 2), (170, 0.6)])
def test_group_features_tell_each_match_its_turn_and_zoom(photo, degrees, zoom):
    truth = similarity(photo, degrees, zoom)
    matches = pair_up(opened(photo).strongest(800), opened(warped(photo, truth)).strongest(800))
    right = matches[np.linalg.norm(transfer(truth, matches.points0) - matches.points1, axis=1) < 2]
    assert len(right) > 100
    assert np.median(degrees_apart(np.degrees(right.turns), degrees)) < 3
    assert np.median(right.zooms) == pytest.approx(zoom, rel=0.05)


@pytest.mark.parametrize("error", [0.8, 1.25])
def test_group_features_correct_a_wrong_keypoint_scale(photo, error):
    picture = opened(photo)
    true = picture.strongest(300)
    mistaken = picture.describe(true.points.numpy(), true.frames.numpy() * error)
    assert abs(np.log(np.median(pair_up(true, mistaken).zooms))) < abs(np.log(error)) / 2


def test_neighbours_keep_right_matches_among_five_times_as_many_wrong(photo):
    rng = np.random.default_rng(0)
    right = exact_matches(rng.uniform(100, 300, (60, 2)), similarity(photo, 70, 1.5))
    wrong = replace(
        exact_matches(rng.uniform(0, 600, (300, 2)), np.eye(3)), points1=rng.uniform(0, 600, (300, 2))
    )
    kept = agreeing(right + replace(wrong, scores=np.zeros(300)))
    assert (kept.scores == 1).sum() == 60
    assert (kept.scores == 0).sum() < 10


@pytest.mark.parametrize(("degrees", "zoom"), [(-70, 2.5), (70, 1 / 2.5)])
def test_neighbours_reject_a_turn_or_zoom_of_the_wrong_sign(photo, degrees, zoom):
    right = exact_matches(np.random.default_rng(0).uniform(100, 300, (60, 2)), similarity(photo, 70, 2.5))
    claimed = exact_matches(right.points0, similarity(photo, degrees, zoom))
    assert len(agreeing(replace(right, maps=claimed.maps))) == 0


def test_a_look_alike_loses_to_the_wider_surface_but_a_separate_object_stays():
    grid = np.mgrid[:200:10, :200:10].reshape(2, -1).T.astype(float)
    window, moved = grid[(grid < 50).all(1)] + 3, np.array([[1, 0, 80], [0, 1, 0], [0, 0, 1.0]])
    wall, look_alike, elsewhere = (
        exact_matches(grid, np.eye(3)),
        exact_matches(window, moved),
        exact_matches(window + 300, moved),
    )
    kept = settle_claims(wall + look_alike + elsewhere, cell=10)
    np.testing.assert_array_equal(kept.places(), (wall + elsewhere).places())


@pytest.mark.parametrize("direction", [0, 0.5, 2.1])
def test_tilted_keypoints_come_back_in_the_photo_frame(direction):
    y, x = np.mgrid[:200, :240]
    blob = np.exp(-((x - 130.3) ** 2 + (y - 87.6) ** 2) / 72)
    found = tilted_keypoints(opened(blob), 2, direction, 1)
    np.testing.assert_allclose(found.points[0], (130.3, 87.6), atol=0.3)
