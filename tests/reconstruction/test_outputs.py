import shutil

import h5py
import numpy as np
import pycolmap
import pytest
from PIL import ExifTags, Image, ImageOps
from rooms import FOCAL, SIZE, rotation, view
from scipy.spatial.transform import Rotation
from skimage import data

import anyview


def test_the_model_has_the_true_rotations_and_the_photos_colours(built):
    assert built.models == built.groups == [[f"{index}.png" for index in range(5)]]
    model = pycolmap.Reconstruction(built.folder / "sparse/0")
    found = {image.name: image.cam_from_world().rotation.matrix() for image in model.images.values()}
    for index in range(1, 5):
        error = found[f"{index}.png"] @ found["0.png"].T @ rotation(0) @ rotation(index).T
        assert np.degrees(Rotation.from_matrix(error).magnitude()) < 0.15
    cloud = pycolmap.Reconstruction()
    cloud.import_PLY(built.folder / "points.ply")
    assert cloud.num_points3D() == model.num_points3D() > 200
    red, _, blue = np.mean([point.color for point in cloud.points3D.values()], axis=0)
    assert red > blue + 20


def test_hlocs_files_and_colmaps_database_agree(built, room):
    with (
        h5py.File(built.folder / "features.h5") as features,
        h5py.File(built.folder / "matches.h5") as matches,
        pycolmap.Database.open(shutil.copy(built.folder / "database.db", room.parent)) as database,
    ):
        first, expected = features["0.png"], anyview.extract(room / "0.png")
        assert first["keypoints"].dtype == np.float32
        np.testing.assert_allclose(first["keypoints"], expected.keypoints, atol=0.01)
        np.testing.assert_allclose(np.linalg.norm(first["descriptors"], axis=0), 1, atol=1e-5)
        assert np.median((first["descriptors"][()].T * expected.descriptors).sum(1)) > 0.99
        assert first["scores"].shape == (len(expected),)
        assert tuple(first["image_size"]) == SIZE
        np.testing.assert_array_equal(
            database.read_keypoints(1)[: len(expected), :2], first["keypoints"][()] + 0.5
        )
        partners = matches["0.png/1.png/matches0"][()]
        pairs = {(one, other) for one, other in enumerate(partners) if other >= 0}
        assert pairs == set(map(tuple, database.read_matches(1, 2)))
        assert len(pairs) == built.pairs["0.png", "1.png"] > 100
    assert (built.folder / "pairs.txt").read_text().splitlines() == [" ".join(pair) for pair in built.pairs]


def test_mixed_exif_orientations_give_one_model_with_the_stated_focal_length(tmp_path):
    for index, orientation in enumerate([1, 3, 6, 8]):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 36
        view(index).save(tmp_path / f"{index}.jpg", exif=exif, quality=95)
    result = anyview.reconstruct(tmp_path, tmp_path / "out", workers=2)
    assert [len(names) for names in result.models] == [4]
    with pycolmap.Database.open(tmp_path / "out/database.db") as database:
        (camera,) = database.read_all_cameras()
    assert (camera.width, camera.height, camera.has_prior_focal_length) == (*SIZE, True)
    assert camera.focal_length == pytest.approx(FOCAL, rel=0.03)
    assert pycolmap.Reconstruction(tmp_path / "out/sparse/0").compute_mean_reprojection_error() < 0.6


def test_keypoints_are_written_in_the_stored_frame(tmp_path):
    picture = view(0)
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        picture.save(tmp_path / f"{orientation}.png", exif=exif)
    anyview.collect(tmp_path, tmp_path / "out", pairs="sequential", neighbours=1, effort="fast", workers=2)
    with h5py.File(tmp_path / "out/features.h5") as features:
        for name, group in features.items():
            shown = np.array(ImageOps.exif_transpose(Image.open(tmp_path / name)))
            points = anyview.extract(tmp_path / name).keypoints[:50], group["keypoints"][:50]
            (x, y), (u, v) = (np.rint(where).astype(int).T for where in points)
            assert (shown[y, x] == np.array(picture)[v, u]).all(1).mean() > 0.9
            assert tuple(group["image_size"]) == SIZE


def test_two_scenes_give_two_models_and_the_rest_is_named(copies, run):
    photos, out = copies
    (photos / "other").mkdir()
    for index in range(4):
        view(index, ("camera", "gravel", "immunohistochemistry")).save(photos / f"other/{index}.PNG")
    Image.fromarray(data.rocket()).save(photos / "stray.jpg")
    Image.new("L", (80, 80)).save(photos / "blank.png")
    (photos / "cut.png").write_bytes((photos / "0.png").read_bytes()[:5000])
    status, printed, err = run("reconstruct", photos, "--out", out, "--workers", 2)
    assert status == 0
    assert f"{out / 'sparse/0'}: 5 photos\n{out / 'sparse/1'}: 4 photos" in printed
    assert "of 45 pairs overlap, and connect 9 photos" in printed
    for line in ("stray.jpg: overlaps none", "blank.png: has too little detail", "cut.png: "):
        assert f"left out {line}" in err

    shutil.rmtree(photos / "other")
    assert len(anyview.reconstruct(photos, out, workers=2).models) == 1
    assert not (out / "sparse/1").exists()
    assert not (out / "points-1.ply").exists()


def test_names_that_hloc_cannot_hold_are_reported_and_still_reconstructed(copies):
    photos, out = copies
    (photos / "a").mkdir()
    for index, name in enumerate(["a/b.png", "a-b.png", "é 2.png"]):
        (photos / f"{index}.png").rename(photos / name)
    result = anyview.reconstruct(photos, out, workers=2)
    assert [len(names) for names in result.models] == [5]
    assert "cannot tell it from" in result.warnings[0]
    assert "with spaces" in result.warnings[1]
    assert [len(line.split()) for line in (out / "pairs.txt").read_text().splitlines()] == [2] * 3


def test_photos_that_share_nothing_give_no_model(tmp_path, run):
    for name in ("camera", "coins"):
        Image.fromarray(getattr(data, name)()).save(tmp_path / f"{name}.png")
    status, printed, _ = run("reconstruct", tmp_path, "--out", tmp_path / "out", "--workers", 2)
    assert status == 1
    assert "No model" in printed


@pytest.mark.parametrize("name", ["features.h5", "database.db"])
def test_other_tools_files_are_not_overwritten(name, room, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(anyview.AnyviewError, match="not made by anyview"):
        anyview.reconstruct(room, tmp_path)
    assert (tmp_path / name).read_text() == "mine"
