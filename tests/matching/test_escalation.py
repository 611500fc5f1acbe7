import itertools

import numpy as np
import pytest
from scenes import similarity, transfer, warped
from skimage import data

import anyview
from anyview.matching.features.tilts import slants_of
from anyview.matching.matches import Matches
from anyview.matching.options import FeatureOptions
from anyview.matching.tentative.hypotheses import find_hypotheses


def under(linear, shift=0, count=40, extent=400):
    """Matches that one affine map explains."""
    points = np.random.default_rng(count).uniform(0, extent, (count, 2)).astype(np.float32)
    maps, ones = np.tile(np.float32(linear), (count, 1, 1)), np.ones(count, np.float32)
    return Matches(points, points @ maps[0].T + np.float32(shift), maps, ones, ones)


def test_an_easy_pair_escalates_only_when_thorough(photo):
    used = {e: anyview.match(photo, np.rot90(photo), effort=e).used for e in ("fast", "auto", "thorough")}
    assert used["fast"] == used["auto"] == ("keypoints", "subpixel")
    assert {"more keypoints", "tilts", "guided"} <= set(used["thorough"])


def test_auto_simulates_tilts_where_fast_gives_up():
    picture = data.astronaut()
    first = np.array([[0.3, 0, 180], [0, 1, 0], [0, 0, 1]])
    second = similarity(picture, 40, 1) @ np.array([[1, 0, 0], [0, 0.3, 180], [0, 0, 1]])
    pair = warped(picture, first), warped(picture, second)
    fast, auto = anyview.match(*pair, effort="fast"), anyview.match(*pair)
    assert not fast.verified
    assert set(fast.used) <= {"keypoints", "subpixel"}
    assert "tilts" in auto.used
    errors = transfer(second @ np.linalg.inv(first), auto.points0) - auto.points1
    assert len(errors) > 50
    assert np.median(np.linalg.norm(errors, axis=1)) < 1


@pytest.mark.parametrize("effort", ["auto", "thorough"])
def test_unrelated_photos_are_not_linked(effort):
    photos = [anyview.extract(getattr(data, name)()) for name in ("brick", "camera", "chelsea", "rocket")]
    for pair in itertools.combinations(photos, 2):
        result = anyview.match(*pair, effort=effort)
        assert not result.verified
        assert result.confidence < 0.5
        assert "tilts" in result.used


def test_each_shift_along_a_row_of_windows_is_a_hypothesis_of_its_own():
    hypotheses = find_hypotheses(under(np.eye(2), 0, 12, 100) + under(np.eye(2), 300, 20, 100), 3)
    assert [len(one) for one in hypotheses] == [20, 12]


def test_the_picture_with_more_detail_is_the_one_squeezed():
    (tilt0, direction0), (tilt1, direction1) = slants_of(under([[0.25, 0], [0, 2]]), FeatureOptions())
    assert (tilt0, tilt1) == pytest.approx((4, 2))
    assert (np.sin(direction0), np.cos(direction1)) == pytest.approx((0, 0), abs=1e-6)
