"""Control points in the adjustment, and lists that contradict the photos. The models are simulated."""

import re

import numpy as np
import pyproj
import pytest
from flights import (
    CRS,
    GROUND_PIXEL,
    SITE,
    camera_errors,
    control_list,
    domed,
    flight,
    job_for,
    lens,
    sparse_model,
    tilt,
)

from anyview import AnyviewError
from anyview.reconstruction.georeference.contradictions import check_against_fixes
from anyview.reconstruction.georeference.control_points import read_control_points
from anyview.reconstruction.georeference.fit import georeference_model

CAMERAS = flight((-21, -7, 7, 21), (-25, -15, -5, 5, 15, 25))
TARGETS = {"a": (-26, -22, 0), "b": (27, -21, 1), "c": (26, 23, 3), "d": (-25, 22, -1), "e": (1, 2, 0)}
CHECKS = {"CHK-f": (0, 20, 0), "chk-g": (-14, -3, 0), "CHK-h": (22, 0, 0)}
SURVEYED = SITE.map_from_enu(np.array([*TARGETS.values()], float))
FEET = "+proj=utm +zone=33 +datum=WGS84 +units=ft"
# An ordinary receiver is metres off, and more in height.
GPS_ERRORS = np.random.default_rng(1).normal((2, -1.5, 9), 0.4, (len(CAMERAS), 3))


@pytest.fixture(scope="module")
def model():
    return sparse_model(CAMERAS)


@pytest.fixture
def place(model, tmp_path):
    def place(positions=None, header=CRS, targets=TARGETS, model=model, gps_errors=GPS_ERRORS, **options):
        job = job_for(CAMERAS, gps_errors, **options)
        (tmp_path / "gcp.txt").write_text(control_list(CAMERAS, targets, None, header, positions, click=0.2))
        control = read_control_points(tmp_path / "gcp.txt", job.names)
        fixes = {one.name: one.exif[3:5] for one in job.images if np.isfinite(one.exif.latitude)}
        control = check_against_fixes(control, fixes, job.options)
        result = georeference_model(job, model, control, None)
        return result._replace(warnings=control.warnings + result.warnings)

    return place


def worst_error(result):
    return np.abs(camera_errors(result, CAMERAS)).max()


@pytest.mark.parametrize("has_gps", [True, False])
def test_five_points_take_out_a_dome_and_check_points_measure_it(place, model, has_gps):
    result = place(targets=TARGETS | CHECKS, model=domed(CAMERAS, model, 0.05), has_gps=has_gps)
    assert result.warnings == []
    assert [(one.used, one.is_check) for one in result.control_points] == [(True, False)] * 5 + [
        (False, True)
    ] * 3
    assert max(one.residual for one in result.control_points) < GROUND_PIXEL
    assert max(result.accuracy.check_horizontal, result.accuracy.check_vertical) < GROUND_PIXEL


def test_a_wrong_calibration_is_refined_when_the_points_contradict_it(place, model):
    result = place(targets=TARGETS | CHECKS, model=domed(CAMERAS, model, 0.1), intrinsics=lens(0.1))
    assert result.warnings == ["the control points contradict --intrinsics, so the lens was refined"]
    assert result.accuracy.check_vertical < GROUND_PIXEL


def test_a_check_point_moves_nothing_and_its_errors_are_told_apart(place):
    surveyed = np.vstack([SURVEYED, SITE.map_from_enu(np.array([[0.3, 20.4, -2]]))])
    result = place(surveyed, targets=TARGETS | {"CHK-f": CHECKS["CHK-f"]})
    check = result.control_points[-1]
    assert (check.horizontal_residual, check.vertical_residual) == pytest.approx((0.5, 2), abs=0.06)
    np.testing.assert_allclose(camera_errors(result, CAMERAS), camera_errors(place(), CAMERAS), atol=1e-3)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_with_gps_fewer_than_three_points_do(place, count):
    targets = dict([*TARGETS.items()][:count]) | CHECKS
    result = place(targets=targets, gps_errors=(0, 0, 9 * bool(count)), gps_accuracy_m=0.02)
    assert result.accuracy.check_vertical < GROUND_PIXEL
    with pytest.raises(AnyviewError, match="without GPS need 3 marked points"):
        place(targets=targets, has_gps=False)


@pytest.mark.parametrize("error", [(0.6, 0, 0), (0, 100, 0), (0, 0, 10)])
@pytest.mark.parametrize("row", [1, 4])
def test_one_wrong_point_is_named_and_left_out(place, error, row):
    result = place(SURVEYED + np.outer(np.arange(5) == row, error))
    assert [one.used for one in result.control_points] == [index != row for index in range(5)]
    assert result.control_points[row].residual == pytest.approx(max(error), abs=0.25)
    assert worst_error(result) < 0.6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [4, 5])
def test_a_wrong_height_at_a_corner_is_never_blamed_on_another(place, count, seed):
    targets, positions = (
        dict([*TARGETS.items()][:count]),
        SURVEYED[:count] + np.outer(np.arange(count) == seed, (0, 0, 2)),
    )
    by_gps = place(positions, targets=targets, gps_errors=(2, 1, 9))
    assert [one.used for one in by_gps.control_points] == [row != seed for row in range(count)]
    try:
        alone = place(positions, targets=targets, has_gps=False)
    except AnyviewError as error:
        assert "cannot tell whether" in str(error)
    else:
        assert not alone.control_points[seed].used or "the model bends by" in alone.warnings[0]
        assert all(one.used for row, one in enumerate(alone.control_points) if row != seed)


def test_marks_with_y_first_are_refused(model, tmp_path):
    job = job_for(CAMERAS)
    (tmp_path / "gcp.txt").write_text(
        re.sub(r"(\S+) (\S+) (\S+jpg)", r"\2 \1 \3", control_list(CAMERAS, TARGETS))
    )
    with pytest.raises(AnyviewError, match="marks disagree with the others"):
        georeference_model(job, model, read_control_points(tmp_path / "gcp.txt", job.names), None)


def test_web_mercator_is_not_taken_for_metres_on_the_ground(place):
    assert place(in_crs(3857), "EPSG:3857").frame.metres_per_map_unit == pytest.approx(
        np.cos(np.radians(46.95)), rel=0.01
    )
    assert place().frame.metres_per_map_unit == 1


def test_rough_points_are_weighed_by_their_accuracy(place):
    rough = SURVEYED + np.random.default_rng(0).normal(0, 1.5, (5, 3))
    with pytest.raises(AnyviewError, match="--gcp-accuracy"):
        place(rough + np.random.default_rng(1).normal(0, 1.5, (5, 3)), has_gps=False)
    result = place(rough, has_gps=False, control_accuracy_m=1.5)
    assert all(one.used for one in result.control_points)
    assert result.accuracy.left_out_horizontal > result.accuracy.control_horizontal > 0.5


def in_crs(code):
    east, north = pyproj.Transformer.from_crs(CRS, code, always_xy=True).transform(*SURVEYED.T[:2])
    return np.column_stack([east, north, SURVEYED[:, 2]])


PUT_RIGHT = {
    "north first": (SURVEYED[:, [1, 0, 2]], CRS, "north before east"),
    "latitude first": (in_crs(4326)[:, [1, 0, 2]], "EPSG:4326", "north before east"),
    "one height of 0": (
        SURVEYED * np.where(np.arange(5)[:, None] == 2, (1, 1, 0), 1),
        CRS,
        "height of 0 of c",
    ),
    "metres on a map in feet": (SURVEYED / (0.3048, 0.3048, 1), FEET, "heights in metres"),
}


@pytest.mark.parametrize("name", PUT_RIGHT)
def test_a_list_is_put_right_where_there_is_no_doubt(place, name):
    positions, header, words = PUT_RIGHT[name]
    result = place(positions, header)
    assert [words in warning for warning in result.warnings] == [True]
    assert worst_error(result) < 0.5


@pytest.mark.parametrize("unknown", [np.nan, 0])
def test_without_any_heights_those_of_the_gps_hold(place, unknown):
    result = place(SURVEYED * (1, 1, unknown))
    np.testing.assert_allclose(camera_errors(result, CAMERAS).mean(0), (0, 0, 9), atol=0.3)


SOUND = {
    "feet": (SURVEYED / 0.3048, FEET, 0),
    "feet, with heights stated to be metres": (SURVEYED / (0.3048, 0.3048, 1), f"{FEET} +vunits=m", 0),
    "a site's own datum, with true zeros": (SURVEYED - (0, 0, 300), CRS, -300),
    "a quoted system": (SURVEYED, "'+proj=utm +zone=33 +datum=WGS84'", 0),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_list_is_taken_as_written(place, name):
    positions, header, rise = SOUND[name]
    result = place(positions.round(3), header)
    assert result.warnings == []
    np.testing.assert_allclose(camera_errors(result, CAMERAS).mean(0), (0, 0, rise), atol=0.4)
    assert tilt(result, CAMERAS) < 0.3


MIDDLE = SURVEYED.mean(0)
REFUSED = {
    "a wrong zone": (SURVEYED, "WGS84 UTM 32N", True, "wrong zone.* UTM zone 33N"),
    "a wrong hemisphere": (SURVEYED, "WGS84 UTM 33S", True, "wrong zone.* UTM zone 33N"),
    "metres on a map in feet": (SURVEYED, FEET, True, "they are in metres"),
    "heights in feet": (SURVEYED / (1, 1, 0.3048), CRS, True, "heights seem to be in feet"),
    "heights in feet, without GPS": (SURVEYED / (1, 1, 0.3048), CRS, False, "heights seem to be in feet"),
    "north first, without GPS": (in_crs(2180)[:, [1, 0, 2]], "EPSG:2180", False, "order is swapped"),
    "two points that are 2 m off": (
        SURVEYED + np.outer([1, 0, 0, 0, -1], (1.4, 1.4, 0)),
        CRS,
        True,
        "does not help|cannot tell",
    ),
    "another datum": (SURVEYED + np.array([150, 90, 0]), CRS, True, "17. m from their GPS; check the datum"),
    "a local grid in feet": (MIDDLE + (SURVEYED - MIDDLE) / 0.3048, CRS, True, "scale or turn"),
    "two names confused": (SURVEYED[[1, 0, 2, 3, 4]], CRS, True, "a third of them does not help"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_list_that_contradicts_the_photos_is_refused_by_its_cause(place, name):
    positions, header, has_gps, cause = REFUSED[name]
    with pytest.raises(AnyviewError, match=rf"gcp\.txt: .*({cause})"):
        place(positions, header, has_gps=has_gps)


def test_a_wrong_height_among_three_points_is_refused(place):
    with pytest.raises(AnyviewError, match=r"gcp\.txt: its (heights tilt|points disagree)"):
        place(SURVEYED[:3] + np.outer([0, 0, 1], (0, 0, 10)), targets=dict([*TARGETS.items()][:3]))


def test_gps_that_is_said_to_be_rough_gives_way_to_the_points(place):
    assert worst_error(place(gps_errors=GPS_ERRORS + np.array([300, 0, 0]), gps_accuracy_m=100)) < 0.4
