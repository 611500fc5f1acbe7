from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import degrees_apart, similarity, transfer, warped
from scipy.spatial.transform import Rotation

from anyview.matching.extraction import open_features
from anyview.matching.features.tilts import tilted_all_round, tilted_keypoints
from anyview.matching.geometry.fit import fit_geometry
from anyview.matching.geometry.pose import relative_pose
from anyview.matching.geometry.ransac import run_usac
from anyview.matching.matches import Matches
from anyview.matching.network.describer import get_describer
from anyview.matching.options import FeatureOptions, Tilts
from anyview.matching.refine.surfaces import settle_claims
from anyview.matching.tentative.consistency import locally_consistent
from anyview.matching.tentative.nearest import match_nearest
from anyview.matching.tentative.shortlist import Shortlists


def opened(picture):
    return open_features(picture, get_describer("gift-polar", "cpu"))


def exact_matches(points, homography):
    maps = np.broadcast_to(homography[:2, :2], (len(points), 2, 2))
    return Matches(points, transfer(homography, points), maps, np.ones(len(points)), np.ones(len(points)))


@pytest.mark.parametrize("count", [3, 96, 1001])
def test_the_shortlist_holds_the_nearest_to_within_its_rounding(photo, count):
    a, b = opened(photo).strongest(700).descriptors, opened(photo[::-1]).strongest(count).descriptors
    shortlist, cosines = Shortlists(a, b, None).of(slice(None), 6), a @ b.T
    nearest = -np.sort(-cosines)[:, :6]
    assert np.abs(np.take_along_axis(cosines, shortlist, 1) - nearest)[nearest > 0].max() < 0.025


@pytest.mark.parametrize(("degrees", "zoom"), [(22.5, 1), (-110, 2), (170, 0.6)])
def test_group_features_tell_each_match_its_rotation_and_zoom(photo, degrees, zoom):
    truth = similarity(photo, degrees, zoom)
    matches = match_nearest(opened(photo).strongest(800), opened(warped(photo, truth)).strongest(800))
    right = matches[np.linalg.norm(transfer(truth, matches.points0) - matches.points1, axis=1) < 2]
    assert len(right) > 90
    assert np.median(degrees_apart(np.degrees(right.rotations), degrees)) < 3
    assert np.median(right.zooms) == pytest.approx(zoom, rel=0.05)


@pytest.mark.parametrize("error", [0.8, 1.25])
def test_group_features_correct_a_wrong_keypoint_scale(photo, error):
    picture = opened(photo)
    true = picture.strongest(300)
    mistaken = picture.describe(true.points, true.frames * error)
    assert abs(np.log(np.median(match_nearest(true, mistaken).zooms))) < abs(np.log(error)) / 2


def test_neighbours_keep_right_matches_among_five_times_as_many_wrong(photo):
    rng = np.random.default_rng(0)
    right = exact_matches(rng.uniform(100, 300, (60, 2)), similarity(photo, 70, 1.5))
    wrong = replace(
        exact_matches(rng.uniform(0, 600, (300, 2)), np.eye(3)), points1=rng.uniform(0, 600, (300, 2))
    )
    kept = locally_consistent(right + replace(wrong, scores=np.zeros(300)))
    assert (kept.scores == 1).sum() == 60
    assert (kept.scores == 0).sum() < 10


@pytest.mark.parametrize(("degrees", "zoom"), [(-70, 2.5), (70, 1 / 2.5)])
def test_neighbours_reject_a_rotation_or_zoom_of_the_wrong_sign(photo, degrees, zoom):
    right = exact_matches(np.random.default_rng(0).uniform(100, 300, (60, 2)), similarity(photo, 70, 2.5))
    claimed = exact_matches(right.points0, similarity(photo, degrees, zoom))
    assert len(locally_consistent(replace(right, maps=claimed.maps))) == 0


def test_a_look_alike_loses_to_the_wider_surface_but_a_separate_object_stays():
    grid = np.mgrid[:200:10, :200:10].reshape(2, -1).T.astype(float)
    window, moved = grid[(grid < 50).all(1)] + 3, np.array([[1, 0, 80], [0, 1, 0], [0, 0, 1.0]])
    wall, look_alike, elsewhere = (
        exact_matches(grid, np.eye(3)),
        exact_matches(window, moved),
        exact_matches(window + 300, moved),
    )
    kept = settle_claims(wall + look_alike + elsewhere, 10)
    np.testing.assert_array_equal(kept.places(), (wall + elsewhere).places())


@pytest.mark.parametrize("direction", [0, 0.5, 2.1])
def test_tilted_keypoints_come_back_in_the_photo_frame(direction):
    y, x = np.mgrid[:200, :240]
    blob = np.exp(-((x - 130.3) ** 2 + (y - 87.6) ** 2) / 72)
    photo = opened(blob)
    found = tilted_keypoints(photo.image, photo.describer, (2, direction), 1, FeatureOptions())
    np.testing.assert_allclose(found.points[0], (130.3, 87.6), atol=0.3)


def test_every_slanted_view_finds_a_blob_where_it_is():
    y, x = np.mgrid[:300, :400]
    blob = np.exp(-((x - 210.3) ** 2 + (y - 137.6) ** 2) / 200)
    photo = opened(blob)
    found = tilted_all_round(
        photo.image, photo.describer, Tilts(60_000, 1, 0), replace(FeatureOptions(), tilt=2)
    )
    np.testing.assert_allclose(found.points, [(210.3, 137.6)] * 8, atol=0.5)
    longest_axes = np.linalg.svd(found.frames)[0][:, :, 0]
    directions = np.degrees(np.arctan2(longest_axes[:, 1], longest_axes[:, 0]))
    assert degrees_apart(2 * directions, 45 * np.arange(8)).max() < 1


@pytest.mark.parametrize(
    "points",
    [np.zeros((20, 2)), np.arange(40.0).reshape(20, 2), np.tile([[0.0, 0], [9, 0], [0, 9]], (7, 1))],
    ids=["one point", "a line", "three points"],
)
def test_degenerate_matches_give_no_fit_or_a_finite_one(points):
    fit = fit_geometry(exact_matches(points, np.eye(3)), 1.0, 2**32 - 1)
    assert fit is None or np.isfinite(fit.matrix).all()


@pytest.mark.parametrize("relief", [0, 1], ids=["flat", "deep"])
@pytest.mark.parametrize("seed", range(4))
def test_the_relative_pose_is_recovered_among_outliers(relief, seed):
    rng, K = np.random.default_rng(seed), np.array([[800, 0, 400], [0, 800, 300], [0, 0, 1.0]])
    xyz = rng.uniform(-1, 1, (200, 3)) * (2, 1.5, relief) + (0, 0, 4)
    R, t = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix(), np.array([0.8, 0.6, 0])
    pixels = [(one @ K.T)[:, :2] / one[:, 2:] + rng.normal(0, 0.2, (200, 2)) for one in (xyz, xyz @ R.T + t)]
    pixels[1][:30] = rng.uniform(0, 600, (30, 2))
    found_R, found_t = relative_pose(*pixels, K, K)
    assert np.degrees(Rotation.from_matrix(found_R @ R.T).magnitude()) < 0.3
    assert np.degrees(np.arccos(found_t @ t)) < 1


def test_usacs_failed_assertion_is_met_with_another_seed():
    def estimator(settings):
        if settings.randomGeneratorState == 7:
            raise cv2.error("!model.empty()")
        return np.eye(3), None

    np.testing.assert_array_equal(run_usac(estimator, (), 1.0, 10, 7), np.eye(3))
