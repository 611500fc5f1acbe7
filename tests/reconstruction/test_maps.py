import json

import laspy
import numpy as np
import pycolmap
import pyproj
import pytest
from PIL import ExifTags, Image
from rooms import centre, project, view

import anyview
from anyview.reconstruction.georeference.control_points import read_control_points

METRES = 40  # a unit of the room
CORNER = np.array([500_000, 5_200_000, 300])  # in UTM 33N
DEGREES = pyproj.Transformer.from_crs(32633, 4326, always_xy=True)
TARGETS = np.array([[0.7, 0.2, 0], [0.2, 0.8, 0], [0, 0.5, 0.7], [0.6, 0, 0.6], [0.1, 0.1, 0], [0, 0.8, 0.2]])


def test_gps_gives_a_metric_upright_model_and_a_wild_fix_is_named(tmp_path, run):
    for index in range(6):
        east, north, height = CORNER + METRES * centre(index) + (900 * (index == 2), 0, 0)
        longitude, latitude = DEGREES.transform(east, north)
        exif, fix = Image.Exif(), {1: "N", 2: (latitude, 0, 0), 3: "E", 4: (longitude, 0, 0), 6: height}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(fix)
        view(index).save(tmp_path / f"{index}.jpg", exif=exif, quality=95)
    out = tmp_path / "out"
    status, printed, err = run("reconstruct", tmp_path, "--out", out, "--workers", 2, "--json")
    result = json.loads(printed)
    assert (status, result["photos"], result["placed"], result["crs"]) == (0, 6, 6, "EPSG:32633")
    assert result["gps_rms"] < 0.3
    assert "2.jpg: its GPS fix is 900 m" in err
    for feature in json.loads((out / "cameras.geojson").read_text())["features"]:
        place = DEGREES.transform(*feature["geometry"]["coordinates"], direction="INVERSE")
        true = CORNER + METRES * centre(int(feature["properties"]["name"][0]))
        np.testing.assert_allclose(place, true, atol=0.5)
    cloud = laspy.read(out / "points.las")
    assert cloud.header.parse_crs().to_epsg() == 32633
    assert np.median(np.abs(cloud.xyz - CORNER).min(1)) < 1.5  # the walls and the floor meet there
    origin = json.loads((out / "georeference.json").read_text())["origin"]
    first = pycolmap.Reconstruction(out / "sparse/0").find_image_with_name("0.jpg")
    assert origin["height"] + first.projection_center()[2] == pytest.approx(
        300 + METRES * centre(0)[2], abs=0.5
    )


def test_control_points_are_judged_and_a_bad_mark_and_a_bad_point_are_named(copies, tmp_path):
    lines = ["WGS84 UTM 33N"]
    for number, target in enumerate(TARGETS):
        east, north, height = CORNER + target + (0.5 * (number == 4), 0, 0)
        for index in range(5):
            x, y = project(index, target)[0] + 40 * ((number, index) == (1, 3))
            lines.append(f"{east} {north} {height} {x} {y} {index}.png p{number}")
    (tmp_path / "gcp.txt").write_text("\n".join(lines))
    result = anyview.reconstruct(*copies, gcp=tmp_path / "gcp.txt", workers=2)
    assert [point.used for point in result.control_points] == [True] * 4 + [False, True]
    assert max(point.left_out_residual for point in result.control_points if point.used) < 0.01
    assert result.control_points[4].residual == pytest.approx(0.5, abs=0.01)
    assert [text[:33] for text in result.warnings] == [
        "control point p1: its mark in 3.p",
        "control point p4: lies 0.50 m fro",
    ]


def test_control_lists_read_alike_however_they_are_typed(tmp_path):
    rng, photos = np.random.default_rng(0), ["day 1/a b.JPG", "c.jpg"]
    for _ in range(30):
        values, gap, end = (
            rng.uniform(0, 80, (3, 5)),
            rng.choice([" ", "\t", "   "]),
            rng.choice(["\n", "\r\n"]),
        )
        name = rng.choice(["a b.JPG", "a b.jpg", "day 1/a b.JPG", "day 1\\a b.JPG"])
        rows = [gap.join([*map(str, row), name, f"p{number}"]) for number, row in enumerate(values)]
        text = rng.choice(["", "\ufeff"]) + end.join(["EPSG:4326", "# marks", *rows, ""])
        (tmp_path / "gcp.txt").write_bytes(text.encode())
        found = read_control_points(tmp_path / "gcp.txt", photos).targets
        np.testing.assert_array_equal([(*one.position, *one.marks[0].xy) for one in found], values)
        assert [(one.name, one.marks[0].image_name) for one in found] == [
            (f"p{n}", photos[0]) for n in range(3)
        ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4 5 c.jpg", "coordinate system"),
        ("EPSG:32633\n1,5 2 3 4 5 c.jpg", "line 2"),
        ("EPSG:4326\n500000 5200000 3 4 5 c.jpg", "not a longitude"),
        ("EPSG:32633\n1 2 3 4 5 d.jpg", "has no d.jpg"),
        ("Survey\n1 2 3 4 5 c.jpg", "coordinate system"),  # PROJ would find Oman's PSD93 under this name
        ("IAU_2015:49900\n1 2 3 4 5 c.jpg", "coordinate system"),  # Mars
        ('{"type":' + "[" * 9000, "coordinate system"),
        ('{"type":' + "[" * 200_000, "coordinate system"),
        ("WGS84 UTM 61N\n1 2 3 4 5 c.jpg", "no UTM zone 61"),
        ("EPSG:32633\n1 2 3 4 5 c.jpg\n500000000 2 3 4 5 c.jpg", "line 3: .* lies outside"),
        ("EPSG:3857\n1 1e300 3 4 5 c.jpg", "line 2: .* lies outside"),
        ("EPSG:32633\n#DIV/0!\t2\t3\t4\t5\tc.jpg", "line 2: needs"),
        ("EPSG:32633\nnan 2 3 4 5 c.jpg", "line 2: needs"),
        ("EPSG:32633\n1 2 inf 4 5 c.jpg", "line 2: inf is not a height"),
        ("EPSG:32633\n1 2 3 1e300 5 c.jpg", "line 2: .* is not a pixel"),
        ("EPSG:32633\n" + "1 2 3 4 5 c.jpg\n" * 1001, "line 1002: is past the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_control_lists_name_the_cause(text, cause, tmp_path):
    (tmp_path / "gcp.txt").write_text(text)
    with pytest.raises(anyview.AnyviewError, match=cause):
        read_control_points(tmp_path / "gcp.txt", ["c.jpg"])
