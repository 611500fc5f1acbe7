"""`verified` means that two pictures show one scene, and that the matches lie on that scene."""

import cv2
import numpy as np
import pytest
from overlays import OVERLAYS, caption, logo, thin_border
from PIL import Image, ImageDraw, ImageFont
from rooms import view
from scenes import similarity, transfer, warped
from skimage import data

import anyview
from anyview.matching.verdict.model import coefficients

SIZE = 480, 360
SCENE = cv2.cvtColor(data.stereo_motorcycle()[0], cv2.COLOR_RGB2GRAY)


def sample(name, size=SIZE):
    return np.array(Image.fromarray(getattr(data, name)()).convert("L").resize(size))


def taken(*pictures):
    rng = np.random.default_rng(0)
    return [(picture + rng.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8) for picture in pictures]


def assert_follows(result, truth, pixels=2):
    assert (result.verified, result.reason, result.model) == (True, None, "homography")
    assert 0.9 <= result.confidence <= 1
    errors = np.linalg.norm(transfer(truth, result.points0) - result.points1, axis=1)
    assert np.mean(errors < pixels) > 0.95


def shift(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


@pytest.mark.parametrize("effort", ["fast", "auto"])
@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_does_not_link_unrelated_photos(overlay, effort):
    result = anyview.match(*taken(overlay(sample("coffee")), overlay(sample("chelsea"))), effort=effort)
    assert not result.verified
    assert result.confidence < 0.9
    # On some processors, the few keypoints of "fast" find too few of the specks to name them.
    assert "laid over them" in result.reason or (overlay.__name__, effort) == ("dust", "fast")


def test_nor_does_a_logo_in_the_corner_of_pictures_of_two_sizes():
    assert not anyview.match(*taken(logo(sample("coffee")), logo(sample("rocket", (400, 520))))).verified


def test_nor_does_one_that_is_stamped_elsewhere():
    one, other = sample("coffee"), sample("chelsea")
    one[20:140, 30:150] = other[110:230, 150:270] = sample("astronaut", (120, 120))
    assert not anyview.match(*taken(one, other)).verified
    assert_follows(anyview.match(*taken(one[20:140, 30:150], other)), shift(150, 110))


def with_badges(one, other, margin):
    one, other, (height, width) = one.copy(), other.copy(), one.shape
    badge = sample("astronaut", (130, 100))
    one[height - margin - 100 : height - margin, width - margin - 130 : width - margin] = badge
    other[margin : margin + 100, margin : margin + 130] = badge
    return taken(one, other)


@pytest.mark.parametrize("margin", [0, 14])
def test_a_badge_in_opposite_corners_is_no_overlap(margin):
    result = anyview.match(*with_badges(sample("coffee"), sample("chelsea"), margin))
    assert (result.verified, "laid over them" in result.reason) == (False, True)
    assert_follows(
        anyview.match(*with_badges(SCENE[:360, :480], SCENE[40:400, 90:570], margin)), shift(-90, -40)
    )


def test_diagonal_tiles_are_no_badge():
    shading = np.linspace(1, 0.7, 420)
    tiles = SCENE[:300, :420] * shading, SCENE[200:500, 300:720] * shading
    assert_follows(anyview.match(*taken(*tiles)), shift(-300, -200))


def test_tiles_that_barely_overlap_are_no_overlay():
    assert_follows(anyview.match(*taken(SCENE[:360, :400], SCENE[100:460, 330:730])), shift(-330, -100))


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_does_not_outvote_the_motion(overlay):
    views = SCENE[60:420, 40:520], SCENE[30:390, 200:680]
    assert_follows(anyview.match(*taken(*map(overlay, views))), shift(-160, 30))


@pytest.mark.parametrize("change", ["nothing", "a passer-by", "nightfall"])
def test_two_frames_of_a_still_camera_match(change):
    first = SCENE[60:420, 40:520]
    later = (
        np.interp(first, [0, 90, 255], [70, 90, 10]).astype(np.uint8)
        if change == "nightfall"
        else first.copy()
    )
    if change == "a passer-by":
        first = first.copy()
        first[90:290, 60:220] = later[90:290, 200:360] = sample("astronaut", (160, 200))
    assert_follows(anyview.match(*taken(caption(first), caption(later))), np.eye(3))


def test_two_aligned_scans_of_a_small_subject_on_a_plain_ground_match():
    subject = sample("astronaut", (170, 170))
    assert_follows(anyview.match(*taken(np.pad(subject, 70), np.pad(255 - subject, 70))), np.eye(3))


def sheet(layout, seed):
    """The same type and layout, with other words."""
    rng, image, font = (
        np.random.default_rng(seed),
        Image.new("L", (520, 640), 235),
        ImageFont.load_default(15),
    )
    draw, words = ImageDraw.Draw(image), ["north", "south", "river", "stone", "under", "seven", "glass", "an"]
    words += ["field", "paper", "tower", "red"]
    for y in range(40, 590, 22 if layout == "text" else 44):
        for x in (40,) if layout == "text" else (40, 190, 340):
            draw.text((x + 6, y + 8), " ".join(rng.choice(words, 11 if layout == "text" else 3)), 20, font)
            if layout == "form":
                draw.rectangle((x, y, x + 140, y + 34), outline=20, width=2)
    return np.array(image)


@pytest.mark.parametrize("layout", ["text", "form"])
def test_a_page_matches_itself_and_not_its_lookalike(layout):
    page = sheet(layout, 0)
    truth = shift(7, -5) @ similarity(page, 2, 1.03)
    assert_follows(anyview.match(*taken(page, warped(page, truth))), truth)
    other = anyview.match(*taken(page, warped(sheet(layout, 1), truth)))
    assert not other.verified
    assert "look alike" in other.reason


@pytest.mark.parametrize(
    ("degrees", "zoom", "effort"), [(0, 1, "fast"), (180, 1, "auto"), (35, 1.6, "thorough")]
)
def test_a_mirror_image_is_matched_point_for_point(photo, degrees, zoom, effort):
    truth = similarity(photo, degrees, zoom) @ [[-1, 0, 599], [0, 1, 0], [0, 0, 1]]
    result = anyview.match(photo, warped(photo, truth), effort=effort)
    assert result.mirrored is True
    assert_follows(result, truth, 1)
    np.testing.assert_allclose(
        transfer(result.matrix, result.points0), transfer(truth, result.points0), atol=0.5
    )
    assert np.cos(np.radians(result.rotation - degrees)) > 0.9999


def test_a_mirrored_scene_with_depth_gives_its_own_fundamental_matrix():
    left, right, _ = data.stereo_motorcycle()
    result = anyview.match(left, right[::-1])
    assert (result.mirrored, result.model) == (True, "fundamental")
    assert np.median(np.abs(result.points0[:, 1] + result.points1[:, 1] - (len(right) - 1))) < 0.3
    lines = np.column_stack([result.points0, np.ones(len(result.points0))]) @ result.matrix.T
    assert (
        np.median(np.abs((lines[:, :2] * result.points1).sum(1) + lines[:, 2]) / np.hypot(*lines[:, :2].T))
        < 0.3
    )


def test_a_symmetric_subject_is_not_taken_for_its_mirror_image():
    subject = np.hstack([SCENE[:360, :240], SCENE[:360, 239::-1]])
    assert anyview.match(subject, warped(subject, similarity(subject, 20, 0.9))).mirrored is False


def test_dense_matching_follows_a_mirror():
    picture = sample("astronaut", (200, 200))
    places, _ = anyview.dense(picture, picture[:, ::-1]).at([[50, 60], [120, 140]])
    np.testing.assert_allclose(places, [[149, 60], [79, 140]], atol=0.5)


@pytest.mark.parametrize(
    "tones", [[255, 170, 85, 0], [200, 20, 230, 60]], ids=["negative", "rising and falling"]
)
def test_another_sensor_is_matched(tones):
    truth = similarity(SCENE, 70, 0.8)
    other = cv2.GaussianBlur(np.interp(SCENE, [0, 85, 170, 255], tones), (0, 0), 1.2).astype(np.uint8)
    result = anyview.match(*taken(SCENE, warped(other, truth)))
    assert result.verified
    assert len(result.points0) > 50
    assert np.median(np.linalg.norm(transfer(truth, result.points0) - result.points1, axis=1)) < 0.7


@pytest.mark.parametrize("form", [bool, np.float32, np.uint8, "picture", "alpha"])
def test_a_mask_picks_between_two_motions(form):
    one, other = sample("coffee", (300, 300)), sample("astronaut", (300, 300))
    pair, mask = (np.hstack([one, other]), np.hstack([other, one])), np.mgrid[:300, :600][1] < 300

    def given(mask):
        if form == "alpha":
            return np.dstack([np.ones_like(mask), mask]).astype(np.uint8)
        return Image.fromarray(mask) if form == "picture" else mask.astype(form)

    assert_follows(anyview.match(*pair, mask0=given(mask)), shift(300, 0))
    assert_follows(anyview.match(pair[0], anyview.extract(pair[1]), mask1=given(mask)), shift(-300, 0))
    assert not anyview.match(*pair, mask0=given(mask), mask1=given(mask), effort="fast").verified


@pytest.mark.parametrize(
    "hidden", [np.s_[:, :170], np.s_[:, 160:330], np.s_[:, 260:], np.s_[230:], np.s_[:150]]
)
def test_a_still_camera_with_much_of_its_view_hidden(hidden):
    first = SCENE[60:420, 40:520]
    later = first.copy()
    later[hidden] = sample("astronaut")[hidden]
    assert_follows(anyview.match(*taken(first, later)), np.eye(3))


@pytest.mark.parametrize("moved", [0, 9])
def test_a_bracket_that_burns_out_most_of_the_view(moved):
    light = (SCENE / 255) ** 2.2 * np.where(np.arange(SCENE.shape[1]) < 230, 1, 30) + 0.01
    views = light[60:420, 40:520] / 20, 3 * light[60:420, 40 + moved : 520 + moved]
    assert_follows(
        anyview.match(*taken(*(255 * view.clip(0, 1) ** (1 / 2.2) for view in views))), shift(-moved, 0)
    )


def test_noisy_tiles_that_barely_overlap():
    rng = np.random.default_rng(0)
    grains = cv2.GaussianBlur(rng.normal(120, 260, (400, 900)), (0, 0), 3.5)
    tiles = (grains[y : y + 360, x : x + 480] + rng.normal(0, 7, (360, 480)) for x, y in ((0, 0), (410, 20)))
    assert_follows(anyview.match(*taken(*tiles)), shift(-410, -20), 3)


@pytest.mark.parametrize("overlay", [caption, thin_border])
def test_an_overlay_costs_a_hard_pair_nothing(overlay):
    pair = [np.array(view(index).convert("L")) for index in (0, 4)]
    plain, overlaid = anyview.match(*taken(*pair)), anyview.match(*taken(*map(overlay, pair)))
    assert overlaid.verified
    assert overlaid.confidence > plain.confidence - 0.02
    assert (np.abs(overlaid.points1 - overlaid.points0).max(1) < 1).mean() < 0.01


def facade(sign):
    """Rows of like windows, with a sign among them or without."""
    window = np.pad(
        cv2.resize(sample("camera"), (44, 60), interpolation=cv2.INTER_AREA), 14, constant_values=200
    )
    wall = np.tile(window, (5, 12))
    if sign:
        wall[150:260, 330:440] = sample("astronaut", (110, 110))
    return wall


def test_a_facade_is_matched_by_what_is_unique_in_it():
    wall = facade(sign=True)
    truth = shift(-130, 0) @ similarity(wall, 8, 1.1)
    assert_follows(anyview.match(*taken(wall[:, :600], warped(wall, truth)[:, :560])), truth)


def test_a_close_up_of_like_windows_is_not_placed_on_any_of_them():
    wall = facade(sign=False)
    result = anyview.match(*taken(wall, cv2.resize(np.rot90(wall[100:280, 300:520]), None, fx=2, fy=2)))
    assert not result.verified
    assert "look alike" in result.reason


def face(seed, reach):
    """One portrait, whose features are each pushed about by so many pixels."""
    rng, size = np.random.default_rng(seed), (375, 400)
    portrait = cv2.resize(
        sample("astronaut", (512, 512))[50:210, 150:300], size, interpolation=cv2.INTER_CUBIC
    )
    pushes = [cv2.resize(rng.normal(0, reach, (14, 14)), size, interpolation=cv2.INTER_CUBIC) for _ in "xy"]
    places = np.float32(np.indices(size).T + np.dstack(pushes))
    return cv2.remap(portrait, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize("seed", [0, 3])
def test_faces_of_different_shapes_are_lookalikes_but_one_that_bends_a_little_matches(seed):
    result = anyview.match(*taken(face(seed, 22), face(seed + 50, 22)))
    assert (result.verified, "look alike" in result.reason) == (False, True)
    assert anyview.match(*taken(face(seed, 4), face(seed + 50, 4))).verified


def test_a_small_mirrored_copy_is_not_taken_for_a_direct_one():
    part = np.dstack([data.astronaut()[:280, 100:420], np.full((280, 320), 255, np.uint8)])
    part[:60, :90, 3] = 0
    result = anyview.match(part, cv2.resize(part[:, ::-1], None, None, 0.6, 0.6, cv2.INTER_AREA))
    # The face is symmetric, so the direct fit is a close rival, and the pair may be called ambiguous.
    assert result.mirrored if result.verified else "ambiguous" in result.reason


@pytest.mark.parametrize(("ink", "paper"), [(0, 230), (255, 30)])
@pytest.mark.parametrize("job", [anyview.match, anyview.align])
def test_a_drawing_on_a_transparent_ground_matches_its_print(job, ink, paper):
    rng, alpha = np.random.default_rng(0), np.zeros((300, 400), np.uint8)
    for corners in rng.integers((20, 20), (340, 240), (30, 1, 2)) + rng.integers(40, size=(30, 3, 2)):
        cv2.polylines(alpha, [corners], True, 255, 2, cv2.LINE_AA)
    truth = similarity(alpha, 15, 0.9)
    (printed,) = taken(paper + (ink - paper) * (warped(alpha, truth) / 255))
    result = job(np.dstack([np.full_like(alpha, ink)] * 3 + [alpha]), printed)
    points = np.array([[50.0, 50], [350, 250]])
    np.testing.assert_allclose(transfer(result.matrix, points), transfer(truth, points), atol=0.3)


def test_no_evidence_counts_both_for_and_against_a_fit():
    signs = {}
    for units in coefficients().values():
        for term, weight in (item for unit in units for item in unit.items() if item[0] != "constant"):
            assert signs.setdefault(term, weight > 0) == (weight > 0), term
