import json
import shutil

import numpy as np
import pycolmap
import pytest
from PIL import Image
from results import contents
from rooms import FOCAL, centre, rotation, view
from skimage import data

import anyview
from anyview.matching.network.modules import save_model


def centres(folder):
    model = pycolmap.Reconstruction(folder / "sparse/0")
    return {image.name: image.projection_center() for image in model.images.values()}


def test_a_new_photo_is_placed_a_stranger_is_not_and_the_model_stays(built, tmp_path, run):
    view(2.5).rotate(90, expand=True).save(tmp_path / "new.png")
    Image.fromarray(data.rocket()).save(tmp_path / "other.png")
    before = contents(built.folder)
    status, printed, _ = run("locate", built.folder, tmp_path, "--json")
    new, other = json.loads(printed)["photos"]
    assert (status, new["located"], other["located"], other["centre"]) == (0, True, False, None)
    fit = pycolmap.estimate_sim3d(
        np.array([centres(built.folder)[f"{index}.png"] for index in range(5)]),
        np.array([centre(index) for index in range(5)]),
    )
    np.testing.assert_allclose(fit * np.array(new["centre"]), centre(2.5), atol=0.02)
    right, down, forward = rotation(2.5)
    np.testing.assert_allclose(new["rotation"] @ fit.rotation.matrix().T, [down, -right, forward], atol=0.02)
    assert contents(built.folder) == before
    assert run("locate", built.folder, tmp_path / "other.png")[0] == 1
    assert run("locate", tmp_path, tmp_path / "other.png")[0] == 2


def test_weights_that_have_changed_or_gone_are_never_compared(room, tmp_path, caplog):
    model = tmp_path / "model.safetensors"
    save_model(anyview.load_model("gift-polar-v1"), model)
    anyview.reconstruct(room, tmp_path / "out", model=model, max_keypoints=800, workers=2)
    view(2.5).save(tmp_path / "new.png")
    (first,) = anyview.locate(tmp_path / "out", tmp_path / "new.png")
    assert "described again" not in caplog.text
    size = np.linalg.norm(centres(tmp_path / "out")["0.png"] - centres(tmp_path / "out")["4.png"])
    for change in (lambda: save_model(anyview.load_model("gift-dense"), model), model.unlink):
        change()
        caplog.clear()
        (again,) = anyview.locate(tmp_path / "out", tmp_path / "new.png")
        assert f"{model}: has changed or gone" in caplog.text
        np.testing.assert_allclose(again.centre, first.centre, atol=0.02 * size)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("reconstruction.json", b"[" * 200_000, "nested too deeply"),
        (
            "reconstruction.json",
            b'{"format": "anyview-reconstruction", "version": 1, "models": [1]}',
            "damaged",
        ),
        ("reconstruction.json", b'{"format": "anyview-reconstruction", "version": 99}', "newer anyview"),
        ("sparse/0/images.bin", None, "missing or damaged"),
        ("sparse/0/points3D.bin", b"\xff" * 100, "missing or damaged"),
        ("cache", None, "its cache lacks"),
    ],
    ids=["deep", "mistyped", "newer", "no images", "garbage", "no cache"],
)
def test_a_damaged_run_is_refused_by_name(copies, name, content, cause):
    photos, out = copies
    shutil.move(out / name, out / "gone")
    if content is not None:
        (out / name).write_bytes(content)
    with pytest.raises(anyview.AnyviewError, match=cause):
        anyview.locate(out, photos / "0.png")


def test_a_truncated_camera_is_refused(copies):
    photos, out = copies
    cameras = out / "sparse/0/cameras.bin"
    cameras.write_bytes(cameras.read_bytes()[:-12])
    with pytest.raises(anyview.AnyviewError, match=r"cameras\.bin: is cut short"):
        anyview.locate(out, photos / "0.png")


def test_added_photos_extend_the_model_and_leave_it_in_place(copies, built):
    photos, out = copies
    view(-1).save(photos / "00.png")
    anyview.reconstruct(photos, out, workers=2, reproducible=True)
    before, after = centres(built.folder), centres(out)
    assert len(after) == 6
    size = np.linalg.norm(before["0.png"] - before["4.png"])
    assert max(np.linalg.norm(after[name] - place) for name, place in before.items()) < 0.005 * size


def test_a_pairs_pose():
    K = np.array([[FOCAL, 0, 199.5], [0, FOCAL, 149.5], [0, 0, 1]])
    R, t = anyview.match(view(0), view(2)).pose(K, K)
    true = rotation(2) @ (centre(0) - centre(2))
    np.testing.assert_allclose(R, rotation(2) @ rotation(0).T, atol=0.005)
    np.testing.assert_allclose(t, true / np.linalg.norm(true), atol=0.005)
    with pytest.raises(anyview.AnyviewError, match="baseline"):
        anyview.match(view(0), view(0).rotate(20)).pose(K, K)
    with pytest.raises(anyview.AnyviewError, match="no pose"):
        anyview.match(view(0), data.brick()).pose(K, K)
