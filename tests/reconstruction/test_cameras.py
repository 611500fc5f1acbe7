import json

import cv2
import numpy as np
import pycolmap
import pytest
import yaml
from PIL import ExifTags, Image
from rooms import FOCAL, SIZE, hall, level_camera, rays, rotation, rotation_error, view

import anyview
from anyview.media.video import write_video
from anyview.reconstruction.sfm.calibration import read_calibration


def pose(step):
    return level_camera(0.5 + 0.12 * step), (-0.4 + 0.04 * step, 0.3 - 0.13 * step, 0.08 * np.sin(2 * step))


def error(out, truth=lambda name: pose(int(name[0]))[0]):
    return rotation_error(pycolmap.Reconstruction(out / "sparse/0"), truth)


@pytest.mark.parametrize(("lens", "size"), [("fisheye", (480, 360)), ("equirectangular", (800, 400))])
def test_wide_lenses_give_the_true_cameras(lens, size, tmp_path):
    for step in range(5):
        Image.fromarray(hall(*pose(step), rays(size, lens))).save(tmp_path / f"{step}.png")
    result = anyview.reconstruct(tmp_path, tmp_path / "out", camera_model=lens, workers=2)
    assert len(result.models[0]) == 5
    assert error(tmp_path / "out") < 0.3


def test_exif_that_lies_and_a_crop_do_not_bend_the_model(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 1
    for index in range(6):
        box = (50, 38, 350, 262) if index == 3 else (0, 0, *SIZE)
        view(index).resize(SIZE, Image.Resampling.LANCZOS, box).save(tmp_path / f"{index}.png", exif=exif)
    assert len(anyview.reconstruct(tmp_path, tmp_path / "out", workers=2).models[0]) == 6
    assert error(tmp_path / "out", lambda name: rotation(int(name[0]))) < 1


def test_close_ups_without_exif_do_not_share_the_wide_photos_lens(tmp_path):
    zooms = (1, 2.5, 1, 3, 1, 1)
    for index, zoom in enumerate(zooms):
        middle, half = np.divide(SIZE, 2), np.divide(SIZE, 2 * zoom)
        close_up = view(index).resize(SIZE, Image.Resampling.LANCZOS, (*(middle - half), *(middle + half)))
        close_up.save(tmp_path / f"{index}.png")
    anyview.reconstruct(tmp_path, tmp_path / "out", workers=2)
    model = pycolmap.Reconstruction(tmp_path / "out/sparse/0")
    found = [model.find_image_with_name(f"{index}.png").camera.focal_length / FOCAL for index in range(6)]
    assert found == pytest.approx(zooms, rel=0.15)
    assert model.num_cameras() == 3
    assert error(tmp_path / "out", lambda name: rotation(int(name[0]))) < 1


def test_a_camera_that_only_turned_gives_no_model(tmp_path, run):
    for step in range(4):
        Image.fromarray(hall(level_camera(0.2 * step), (0, 0, 0), rays(SIZE))).save(tmp_path / f"{step}.png")
    status, printed, _ = run("reconstruct", tmp_path, "--out", tmp_path / "out", "--workers", 2)
    assert (status, "only turned" in printed, (tmp_path / "out/sparse").exists()) == (1, True, False)


def test_a_video_gives_one_model_from_its_sharp_frames(tmp_path):
    frames = [hall(*pose(number / 8), rays(SIZE)) for number in range(48)]
    frames = [cv2.blur(frame, (9, 1)) if number % 2 else frame for number, frame in enumerate(frames)]
    write_video(tmp_path / "walk.mp4", np.array(frames), 25)
    (names,) = anyview.reconstruct(tmp_path / "walk.mp4", tmp_path / "out", workers=2).models
    assert 4 < len(names) < 24
    assert not any(int(name[6:12]) % 2 for name in names[:-1])
    assert error(tmp_path / "out", lambda name: pose(int(name[6:12]) / 8)[0]) < 0.5
    assert pycolmap.Reconstruction(tmp_path / "out/sparse/0").num_cameras() == 1


def test_a_calibration_and_masks_are_kept_to_and_pictures_are_undistorted(copies, tmp_path):
    photos, out = copies
    (tmp_path / "cameras.txt").write_text(f"1 SIMPLE_RADIAL 800 600 {2 * FOCAL} 400 300 0.0001")
    (tmp_path / "masks").mkdir()
    Image.fromarray(np.tile(np.arange(400) >= 150, (300, 1))).save(tmp_path / "masks/1.png.png")
    options = {"intrinsics": tmp_path / "cameras.txt", "masks": tmp_path / "masks", "undistort": True}
    result = anyview.reconstruct(photos, out, workers=2, **options)
    assert result.warnings == ["4 photos have no mask and are used whole, such as 0.png"]
    model, flat = (pycolmap.Reconstruction(out / name) for name in ("sparse/0", "undistorted/sparse"))
    assert [list(camera.params) for camera in model.cameras.values()] == [[FOCAL, 200, 150, 0.0001]]
    assert min(point.xy[0] for point in model.find_image_with_name("1.png").points2D) > 150
    assert flat.compute_mean_reprojection_error() < 0.3
    frame = json.loads((out / "undistorted/transforms.json").read_text())["frames"][0]
    picture = np.array(Image.open(out / "undistorted" / frame["file_path"]))
    top, left = 150 - frame["h"] // 2, 200 - frame["w"] // 2
    assert np.abs(picture - np.array(view(0), int)[top : 300 - top, left : 400 - left]).mean() < 0.5
    seen = flat.find_image_with_name("0.png").get_observation_points2D()[0]
    x, y, z, _ = np.linalg.solve(frame["transform_matrix"], [*flat.point3D(seen.point3D_id).xyz, 1])
    assert (frame["cx"] - FOCAL * x / z, frame["cy"] + FOCAL * y / z) == pytest.approx(tuple(seen.xy), abs=1)


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_opencvs_calibration_projects_as_opencv_does(suffix, tmp_path):
    rng = np.random.default_rng(0)
    for count in (4, 5, 8):
        matrix = np.array([[400, 0, 190], [0, 410, 160], [0, 0, 1.0]])
        distortion, points = rng.normal(0, 0.02, (1, count)), rng.normal((0, 0, 5), 0.5, (20, 3))
        storage = cv2.FileStorage(str(path := tmp_path / f"camera.{suffix}"), cv2.FILE_STORAGE_WRITE)
        storage.write("camera_matrix", matrix)
        storage.write("distortion_coefficients", distortion)
        storage.release()
        expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), matrix, distortion)[0][:, 0]
        np.testing.assert_allclose(read_calibration(path, None).img_from_cam(points), expected + 0.5)


def test_a_calibration_that_pyyaml_wrote_is_read(tmp_path):
    values = {
        "camera_matrix": [[400.0, 0, 190], [0, 410, 160], [0, 0, 1]],
        "dist_coeff": [[0.1, 1e-5, 0, 0, 0]],
    }
    (tmp_path / "camera.yaml").write_text(yaml.dump(values))
    assert list(read_calibration(tmp_path / "camera.yaml", None).params) == [
        400,
        410,
        190.5,
        160.5,
        0.1,
        1e-5,
        0,
        0,
    ]


MATRIX = "camera_matrix: [400, 0, 190, 0, 410, 160, 0, 0, 1]\n"
OPENCV = MATRIX + "dist: [0.1, 0, 0, 0]\n"
BAD_CALIBRATIONS = {
    "empty": ("", "camera_matrix|neither"),
    "prose": ("hello", "neither"),
    "too few numbers": ("1 PINHOLE 400 300 420", "fx, fy, cx, cy"),
    "no focal length": ("1 PINHOLE 400 300 0 0 200 150", "focal length"),
    "normalised": ("1 PINHOLE 400 300 0.85 0.85 0.5 0.5", "in pixels"),
    "decimal comma": ("1 PINHOLE 400 300 420,5 420,5 200 150", "'420,5' is not a number"),
    "huge size": (f"1 PINHOLE {10**30} 300 420 420 200 150", "no camera has"),
    "huge focal length": ("1 PINHOLE 400 300 1e300 1e300 200 150", "no camera has"),
    "infinite size": (OPENCV + "width: 1e999\nheight: 300", "no camera has"),
    "NaN skew": (OPENCV.replace("400, 0", "400, .nan"), "no camera has"),
    "half of a size": (OPENCV + "image_width: 400", "width and the height"),
    "two distortions": (OPENCV + "dist: [0.2, 0, 0, 0]", "dist more than once"),
    "deep JSON": ('{"camera_matrix":' + "[" * 200_000, "too many entries"),
    "deep YAML": ("a: " * 200_000, "too many entries"),
    "deep, within the limit": ('{"camera_matrix":' + "[" * 19_000, "neither"),
    "deep XML": ('<?xml version="1.0"?>\n<opencv_storage>' + "<a>" * 200_000, "too many entries"),
    "deep list": (MATRIX + "dist: " + "[" * 20 + "0, 0, 0, 0" + "]" * 20, "a few numbers"),
    "long list": (MATRIX + "dist: [" + "0, " * 400_000 + "0]", "a few numbers"),
}


@pytest.mark.parametrize("name", BAD_CALIBRATIONS)
def test_bad_calibrations_are_named_with_the_cause(name, tmp_path):
    text, cause = BAD_CALIBRATIONS[name]
    (tmp_path / "camera.txt").write_text(text)
    with pytest.raises(anyview.AnyviewError, match=rf"camera\.txt: .*({cause})"):
        read_calibration(tmp_path / "camera.txt", None)


@pytest.mark.parametrize("size", ["image_width: 400\nimage_height: 300", "cameraResolution: [400, 300]"])
def test_a_calibration_keeps_the_size_that_it_is_for(size, tmp_path):
    (tmp_path / "camera.yml").write_text(OPENCV + size)
    camera = read_calibration(tmp_path / "camera.yml", None)
    assert (camera.width, camera.height) == (400, 300)
