"""Where GPS and the hints at up put a model. The models are simulated, so that each case takes a moment."""

from dataclasses import replace

import numpy as np
import pytest
from flights import Camera, camera_errors, domed, flight, job_for, lens, sparse_model, tilt
from PIL import ExifTags, Image
from scipy.optimize import approx_fprime
from scipy.spatial.transform import Rotation

from anyview.media.images import read_exif
from anyview.reconstruction.georeference.adjustment import _GpsCost
from anyview.reconstruction.georeference.fit import georeference_model
from anyview.reconstruction.sfm.bundle import bundle_adjust

STOPS = (-25, -15, -5, 5, 15, 25)
BLOCK = flight((-21, -7, 7, 21), STOPS)
TWO_STRIPS = flight((-8, 8), STOPS)


def noise(cameras, std):
    return np.random.default_rng(1).normal(0, std, (len(cameras), 3))


def placed(cameras, model=None, **job):
    return georeference_model(job_for(cameras, **job), model or sparse_model(cameras), None, None)


@pytest.mark.parametrize("yaw", [90, 0], ids=["top first", "sideways"])
@pytest.mark.parametrize(
    "tags",
    [{}, {"pitch": 0.0}, {"pitch": 0.0, "relative_altitude": 38.0}, {"pitch": -90.0}],
    ids=["no tags", "a pitch of 0", "a pitch of 0 and a height", "a true pitch"],
)
def test_one_flight_line_is_level_whatever_its_gimbal_says(yaw, tags):
    line = flight((0,), STOPS, yaw)
    result = placed(line, gps_errors=noise(line, 0.3), tags=tags)
    assert tilt(result, line) < 1.5
    assert result.accuracy.levelled_by == (
        "the gimbal's pitch" if tags.get("pitch") else "the plane of the ground"
    )


def test_a_gimbal_levels_one_line_along_a_hillside():
    line = flight((0,), STOPS)
    assert tilt(placed(line, sparse_model(line, slope=0.25), tags={"pitch": -90.0}), line) < 0.5


@pytest.mark.parametrize("yaw", [90, 0], ids=["top first", "sideways"])
@pytest.mark.parametrize("slope", [0.1, -0.25, 0.4])
def test_a_hillside_keeps_its_slope_under_one_line_with_no_tags(yaw, slope):
    line = flight((0,), STOPS, yaw)
    result = placed(line, sparse_model(line, slope=slope), gps_errors=noise(line, 0.3))
    assert tilt(result, line) < 2
    assert "the ground was assumed to slope" in result.warnings[0]


@pytest.mark.parametrize(("axis", "degrees"), [("x", 35), ("y", 20)], ids=["to the side", "ahead"])
def test_flat_ground_stays_level_under_an_oblique_camera_on_one_line(axis, degrees):
    aim = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    line = [Camera(one.rotation @ aim, one.centre) for one in flight((0,), STOPS, 0 if axis == "x" else 90)]
    result = placed(line, gps_errors=noise(line, 0.3), tags={"relative_altitude": 40.0})
    assert tilt(result, line) < 2
    assert ["assumed to look to the side" in warning for warning in result.warnings] == [True] * (axis == "x")


@pytest.mark.parametrize("pitch", [np.nan, 0, -87, -60])
def test_good_gps_outweighs_a_slope_and_a_wrong_gimbal(pitch):
    result = placed(BLOCK, sparse_model(BLOCK, slope=0.2), tags={"pitch": pitch})
    assert (tilt(result, BLOCK) < 0.1, result.accuracy.levelled_by) == (True, "GPS")


def test_a_walk_along_a_facade_stays_upright():
    """The same row of cameras as over the ground, but 8 m from a wall and tilted up at it."""
    line = flight((0,), STOPS, yaw=0)
    upright = Rotation.from_euler("x", 90, degrees=True).as_matrix()
    walk = [Camera(one.rotation @ upright.T, upright @ one.centre / 5) for one in line]
    result = placed(walk, sparse_model(line), gps_errors=noise(walk, 0.2))
    assert (tilt(result, walk) < 3, result.accuracy.levelled_by) == (True, "the plane of a wall")


SECOND = np.arange(24) >= 12
FLIGHTS = {
    "no tags": (BLOCK, SECOND, {}),
    "a pause": (BLOCK, SECOND, {"time": 2 * np.arange(24.0) + 900 * SECOND}),
    "another take-off": (BLOCK, SECOND, {"relative_altitude": 40.0}),
    "a flight between two others": (BLOCK, (np.arange(24) >= 12) & (np.arange(24) < 18), {}),
    "one strip each": (TWO_STRIPS, np.arange(12) >= 6, {"pitch": -90.0}),
}


@pytest.mark.parametrize("offset", [4, -60])
@pytest.mark.parametrize("name", FLIGHTS)
def test_flights_whose_altitudes_disagree_leave_the_ground_level(name, offset):
    cameras, is_offset, tags = FLIGHTS[name]
    result = placed(cameras, gps_errors=noise(cameras, 0.15) + np.outer(is_offset, (0, 0, offset)), tags=tags)
    assert tilt(result, cameras) < 1.2
    assert np.abs(camera_errors(result, cameras)).max() < 0.7
    assert any("has GPS altitudes" in warning for warning in result.warnings)


def test_a_true_change_of_height_is_no_offset():
    cameras = [
        one._replace(centre=np.add(one.centre, (0, 0, 8 * high)))
        for one, high in zip(BLOCK, SECOND, strict=True)
    ]
    result = placed(cameras, gps_errors=noise(cameras, 0.15))
    assert (np.abs(camera_errors(result, cameras)).max() < 0.3, result.warnings) == (True, [])


def test_rtk_at_two_heights_corrects_the_focal_length():
    cameras = [
        one._replace(centre=np.add(one.centre, (0, 0, 40 * high)))
        for one, high in zip(BLOCK, SECOND, strict=True)
    ]
    model, longer = sparse_model(cameras, relief=0.05), lens()
    longer.focal_length *= 1.04
    model = bundle_adjust(
        job_for(cameras, intrinsics=longer), replace(model, cameras=dict.fromkeys(model.poses, longer))
    )
    result = placed(cameras, model, gps_accuracy_m=0.02)
    assert result.model.cameras[0].focal_length == pytest.approx(lens().focal_length, rel=0.005)


def test_a_wild_fix_and_a_wild_altitude_are_named():
    errors = noise(BLOCK, 0.3)
    errors[3, 0], errors[10, 2] = 400, -300
    result = placed(BLOCK, gps_errors=errors)
    assert [warning[:26] for warning in result.warnings] == [
        "003.jpg: its GPS fix is 40",
        "010.jpg: its GPS altitude ",
    ]
    assert np.abs(camera_errors(result, BLOCK)).max() < 0.4


def test_fixes_without_altitudes_give_a_level_model():
    result = placed(BLOCK, gps_errors=noise(BLOCK, 0.5), tags={"altitude": np.nan})
    assert (tilt(result, BLOCK) < 0.5, "only differences of height" in result.warnings[0]) == (True, True)


@pytest.mark.parametrize("scatter", [0, 0.2])
def test_fixes_that_stay_in_one_spot_give_no_map(scatter):
    result = placed(BLOCK, gps_errors=noise(BLOCK, scatter) - [one.centre for one in BLOCK])
    assert (result.frame, len(result.warnings)) == (None, 1)


@pytest.mark.parametrize(
    "stated",
    [{"tags": {"horizontal_accuracy": 0.02, "vertical_accuracy": 0.03}}, {"gps_accuracy_m": 0.02}, {}],
)
def test_accurate_gps_takes_out_a_dome(stated):
    model, errors = domed(BLOCK, sparse_model(BLOCK), 0.04), noise(BLOCK, 0.02)
    rough = placed(BLOCK, model, gps_errors=errors, gps_accuracy_m=50, intrinsics=model.cameras[0])
    assert np.ptp(camera_errors(rough, BLOCK)[:, 2]) > 0.5
    assert np.abs(camera_errors(placed(BLOCK, model, gps_errors=errors, **stated), BLOCK)).max() < 0.1


def test_gps_that_is_rougher_than_stated_does_not_bend_the_model():
    result = placed(BLOCK, gps_errors=noise(BLOCK, 1), gps_accuracy_m=0.02)
    assert "stated to be within 0.02 m" in result.warnings[-1]
    assert np.abs(camera_errors(result, BLOCK)).max() < 1
    east, north, up = np.sqrt((noise(BLOCK, 1) ** 2).mean(0))
    found = result.accuracy.gps_horizontal, result.accuracy.gps_vertical
    assert found == pytest.approx((np.hypot(east, north), up), rel=0.3)


def test_the_gps_cost_has_the_jacobian_of_its_residual():
    rng = np.random.default_rng(0)
    cost, rotation = _GpsCost(rng.normal(size=3), np.array([1.0, 2, 3])), Rotation.random(rng=rng)
    start = np.concatenate([rotation.as_quat(), rng.normal(size=6)])

    def residuals(values, jacobians=None):
        cost.Evaluate([values[:7], values[7:]], found := np.empty(3), jacobians)
        return found

    jacobians = [np.empty(21), np.empty(9)]
    centre = -rotation.inv().apply(start[4:7])
    np.testing.assert_allclose(residuals(start, jacobians), (centre + start[7:] - cost._fix) * (1, 2, 3))
    analytic = np.hstack([one.reshape(3, -1) for one in jacobians])
    np.testing.assert_allclose(analytic, approx_fprime(start, residuals), atol=1e-5)


@pytest.mark.parametrize(
    ("xmp", "expected"),
    [
        ('drone-dji:RtkStdLon="0.011" drone-dji:RtkStdLat="0.013" drone-dji:RtkStdHgt="0.03"', (0.013, 0.03)),
        (
            "><Camera:GPSXYAccuracy>15/1000</Camera:GPSXYAccuracy><Camera:GPSZAccuracy>0.04</Camera:GPSZAccuracy",
            (0.015, 0.04),
        ),
        ('drone-dji:RtkStdLon="0.0" drone-dji:RtkStdLat="0.0" drone-dji:RtkStdHgt="0.0"', (5, np.nan)),
    ],
)
def test_accuracy_height_and_time_are_read_from_the_tags(xmp, expected, tmp_path):
    tags = Image.Exif()
    tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSHPositioningError] = 5.0
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "1970:01:02 00:00:30"
    packet = f"<rdf:Description drone-dji:RelativeAltitude='+39.80' {xmp}>".encode()
    Image.new("L", (8, 8)).save(tmp_path / "a.jpg", exif=tags, xmp=packet)
    exif = read_exif(tmp_path / "a.jpg")
    np.testing.assert_allclose((exif.horizontal_accuracy, exif.vertical_accuracy), expected)
    assert (exif.relative_altitude, exif.time) == (39.8, 86_430)
