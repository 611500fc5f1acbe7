import json
import shutil

import laspy
import numpy as np
import pycolmap
import pytest
from disks import files_of_at_most
from distributed import LocalCluster
from flights import BUILDING, CORNER, SITE, surface_heights
from PIL import ExifTags, Image
from rooms import centre, hall, level_camera, rays, view

import anyview
from anyview.media.images import upright
from anyview.reconstruction.pixel_frames import stored_pixels
from anyview.reconstruction.sfm.cameras import CAMERA_MODELS, new_camera
from anyview.reconstruction.stereo import run as stereo
from anyview.reconstruction.stereo.clouds import read_cloud
from anyview.reconstruction.stereo.views import View, project
from anyview.viewgraph.executors import Serial


def points_of(cloud):
    return np.concatenate([*read_cloud(cloud.ply, cloud.points)])


def in_true_frame(run, points, true_centre):
    """Positions and normals, by the similarity that takes the model's cameras to the true ones."""
    images = pycolmap.Reconstruction(run / "sparse/0").images.values()
    found, true = np.transpose(
        [(one.projection_center(), true_centre(int(one.name[0]))) for one in images], (1, 0, 2)
    )
    similarity = pycolmap.estimate_sim3d(found + 1, true + 1)
    return similarity * (points["xyz"] + 1.0) - 1, points["normal"] @ similarity.rotation.matrix().T


def test_a_room_gives_its_walls_with_their_normals_and_colours(copies, run):
    _, out = copies
    status, printed, _ = run("densify", out, "--json", "--workers", 2)
    result = json.loads(printed)
    assert (status, result["photos"], result["laz"], result["left_out"]) == (0, 5, None, {})
    points = np.concatenate([*read_cloud(out / "dense.ply", result["points"])])
    xyz, normals = in_true_frame(out, points, centre)
    assert len(xyz) > 50_000
    assert np.quantile(np.abs(xyz).min(1), 0.95) < 0.025  # the walls are the planes through the origin
    assert np.median(np.take_along_axis(normals, np.abs(xyz).argmin(1)[:, None], 1)) > 0.95
    red, _, blue = points["rgb"].mean(0)
    assert red > blue + 20
    elsewhere = pycolmap.Reconstruction()
    elsewhere.import_PLY(out / "dense.ply")
    assert elsewhere.num_points3D() == result["points"]


@pytest.mark.parametrize(
    ("lens", "size"), [("pinhole", (400, 300)), ("fisheye", (480, 360)), ("equirectangular", (800, 400))]
)
def test_any_lens_that_moves_forwards_gives_the_walls(lens, size, tmp_path):
    def place(step):
        return np.array([-0.7 + 0.17 * step, 0.05 * (step % 2), 0.04 * (step % 3)])

    for step in range(5):
        Image.fromarray(hall(level_camera(0.05 * step), place(step), rays(size, lens))).save(
            tmp_path / f"{step}.png"
        )
    options = {"camera_model": lens}
    if lens == "pinhole":
        (tmp_path / "cameras.txt").write_text("1 PINHOLE 400 300 320 320 200 150")
        options = {"intrinsics": tmp_path / "cameras.txt"}
    anyview.reconstruct(tmp_path, tmp_path / "out", workers=2, max_keypoints=1000, **options)
    xyz, _ = in_true_frame(tmp_path / "out", points_of(anyview.densify(tmp_path / "out", workers=2)), place)
    assert len(xyz) > 30_000
    assert np.quantile(np.abs(np.abs(xyz).max(1) - 1), 0.9) < 0.05


def test_exif_orientations_and_masks_are_heeded(tmp_path):
    for folder in ("photos", "masks"):
        (tmp_path / folder).mkdir()
    for index, orientation in enumerate([1, 3, 6, 7]):
        exif, pixels = Image.Exif(), np.array(view(index))
        exif[ExifTags.Base.Orientation] = orientation
        pixels[:, :120, 1], pixels[:, :120, ::2] = (
            255,
            pixels[:, :120, ::2] // 2,
        )  # green, but still with detail
        Image.fromarray(pixels).save(tmp_path / f"photos/{index}.png", exif=exif)
        Image.fromarray(np.tile(np.arange(400) >= 124, (300, 1))).save(tmp_path / f"masks/{index}.png.png")
    result = anyview.reconstruct(tmp_path / "photos", tmp_path / "out", masks=tmp_path / "masks", workers=2)
    assert list(result.left_out) == ["3.png"]  # which is shown mirrored
    points = points_of(anyview.densify(tmp_path / "out", workers=2))
    assert len(points) > 30_000
    assert np.quantile(np.abs(in_true_frame(tmp_path / "out", points, centre)[0]).min(1), 0.9) < 0.04
    assert not (points["rgb"][:, 1] > points["rgb"][:, ::2].max(1) + np.int16(100)).any()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_stored_pixels_come_back_from_the_shown_ones(orientation):
    stored = np.arange(36).reshape(3, 4, 3)
    np.testing.assert_array_equal(stored_pixels(upright(stored, orientation), orientation), stored)


def test_a_flights_cloud_lies_on_the_map(flown_copy):
    cloud = anyview.densify(flown_copy / "run", workers=2)
    stored = laspy.read(cloud.laz)
    assert (stored.header.parse_crs().to_epsg(), len(stored)) == (32633, cloud.points)
    places = SITE.enu_from_map(stored.xyz)
    assert np.quantile(np.abs(places[:, 2] - surface_heights(places)), 0.9) < 0.15
    assert np.quantile(stored.z, 0.99) == pytest.approx(CORNER[2] + BUILDING[1, 2], abs=0.2)
    np.testing.assert_array_equal(stored.red // 257, points_of(cloud)["rgb"][:, 0])


def test_a_stopped_run_resumes_and_a_cluster_gives_the_same_cloud(copies, tmp_path, monkeypatch):
    _, out = copies
    elsewhere = shutil.copytree(out, tmp_path / "elsewhere")
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        expected = anyview.densify(
            elsewhere, max_size=200, scheduler=cluster.scheduler_address
        ).ply.read_bytes()

    def stop(progress):
        if (progress.stage, progress.done) == ("depth maps", 3):
            raise KeyboardInterrupt

    made, write = [], stereo.write_depth_map
    monkeypatch.setattr(stereo, "local_executor", lambda _: Serial())
    monkeypatch.setattr(
        stereo, "write_depth_map", lambda task: (made.append(task.reference.name), write(task))
    )
    with pytest.raises(KeyboardInterrupt):
        anyview.densify(out, max_size=200, progress=stop)
    assert not (out / "dense.ply").exists()
    damaged = next((out / "cache/stereo").glob("depth-*"))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    cloud = anyview.densify(out, max_size=200)
    assert (len(made), cloud.ply.read_bytes() == expected) == (6, True)
    shutil.rmtree(out / "cache/stereo")
    assert (anyview.densify(out), len(made)) == (cloud, 6)


def test_moved_and_changed_photos_are_never_taken_for_the_models(copies, tmp_path, caplog):
    photos, out = copies
    anyview.reconstruct(photos, out, workers=2)
    moved = photos.rename(tmp_path / "moved")
    (photos).mkdir()
    for index in range(5):
        view(4 - index, ("camera", "gravel", "brick")).save(photos / f"{index}.png")
    from_cache = anyview.densify(out, max_size=200, workers=2)
    assert "5 photos, such as 0.png, have moved or changed" in caplog.text
    assert np.median(np.abs(in_true_frame(out, points_of(from_cache), centre)[0]).min(1)) < 0.02
    assert anyview.densify(out, photos=moved, workers=2).points != from_cache.points
    with pytest.raises(anyview.AnyviewError, match="none of the model's photos"):
        anyview.densify(out, photos=photos)
    shutil.rmtree(out / "cache")
    with pytest.raises(anyview.AnyviewError, match="--photos"):
        anyview.densify(out, max_size=150)
    assert anyview.densify(out, max_size=150, photos=moved, workers=2).points < from_cache.points


def test_the_cloud_lasts_as_long_as_its_model_and_a_full_disk_keeps_it(flown_copy):
    photos, out = flown_copy / "photos", flown_copy / "run"
    before = anyview.densify(out, max_size=120, workers=2).ply.read_bytes()
    anyview.reconstruct(photos, out, workers=2, max_keypoints=800)
    anyview.collect(photos, out, workers=2, max_keypoints=800)
    with pytest.raises(anyview.AnyviewError, match=r"dense\.json, dense\.laz, dense\.ply stale"):
        anyview.reconstruct(photos, out, workers=2, max_keypoints=800, gps_accuracy=3)
    with pytest.raises(anyview.AnyviewError, match="cannot be written"), files_of_at_most(len(before)):
        anyview.densify(out, max_size=160, workers=2)
    assert (out / "dense.ply").read_bytes() == before
    (out / "dense.ply").write_text("edited")
    with pytest.raises(anyview.AnyviewError, match=r"dense\.ply: has changed"):
        anyview.densify(out)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "holds no model"),
        (["out", "--max-size", 3], "at least 64"),
        (["out", "--photos", "no"], "not a folder"),
    ],
)
def test_bad_input_is_one_line(arguments, cause, copies, tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    status, _, err = run("densify", *arguments)
    assert (status, cause in err, err.count("\n"), (tmp_path / "missing").exists()) == (2, True, 1, False)


@pytest.mark.parametrize("model", CAMERA_MODELS)
def test_a_resized_camera_projects_as_colmap_does(model):
    rng, camera = np.random.default_rng(0), new_camera(model, 500, (1001, 500))
    camera.params[camera.extra_params_idxs()[:2]] += 0.02
    points = rng.normal((0, 0, 5), 0.8, (50, 3))
    small = View("", camera, np.eye(3), np.zeros(3), None, None).camera_for(np.empty((33, 67)))
    expected = camera.img_from_cam(points) * (67 / 1001, 33 / 500) - 0.5
    np.testing.assert_allclose(project(small, points), expected, atol=1e-3)
