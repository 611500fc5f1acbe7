"""Every format that commit 0afb4a3 stored still opens, with the values it had. Never make them again."""

import json
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import anyview
from anyview.action.data.clips import Clip
from anyview.action.models.sampler import Sampler
from anyview.action.train.cache import CachedClip
from anyview.viewgraph.store.features import load_entry
from anyview.viewgraph.store.matches import open_store


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("0afb4a3.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


@pytest.fixture
def objects():
    return pickle.loads(Path("objects.pickle").read_bytes())


def history(folder):
    return json.loads(Path(folder, "validation.json").read_text())["history"]


def test_descriptor_model(expected):
    found = anyview.describe("a.png", [[30, 40], [60, 50]], model="descriptor/model.safetensors")
    np.testing.assert_allclose(found, expected["descriptor"], atol=1e-4)


def test_the_released_weights_load_by_name(objects, expected):
    found = anyview.describe("a.png", [[30, 40], [60, 50]], model="gift-polar-v1")
    np.testing.assert_allclose(found, expected["gift-polar"], atol=1e-4)
    assert anyview.match(objects["polar"], anyview.extract("b.png", model="gift-polar-v1")).verified


@pytest.mark.parametrize(
    ("model", "clip"), [("video", "clips/wave/0.mp4"), ("skeleton", "joints/moving/0.npy")]
)
def test_action_models(model, clip, expected):
    assert anyview.action.predict(model, clip).probabilities == pytest.approx(expected[model], abs=1e-3)


@pytest.mark.parametrize(
    ("folder", "command", "steps"),
    [
        ("descriptor", "train photos --steps 4 --batch-size 16 --validate-every 2 --workers 0", [2, 4]),
        ("video", "action train clips --steps 8 --batch-size 2 --width 8 --size 32 --frames 4", [2, 4, 6, 8]),
    ],
)
def test_checkpoints_resume(folder, command, steps, run):
    (first,) = history(folder)
    status, _, err = run(*command.split(), "--out", folder)
    assert status == 0
    assert "Resuming at step 2" in err
    assert history(folder)[0] == first
    assert [row["step"] for row in history(folder)] == steps


def test_clip_cache():
    network = anyview.action.load_model("video")._network
    stored = [CachedClip(file, 2).read().astype(float) for file in Path("video/cache").iterdir()]
    for clip in Path("clips").glob("*/*"):
        samples, _ = Sampler(network, 25).sample(Clip(clip, ()))
        assert min(np.abs(samples - one).mean() for one in stored) < 0.5


def test_collection_folder(expected):
    entries = [load_entry("", file) for file in Path("collection").glob("cache/features/*/*")]
    with h5py.File("collection/features.h5") as file:
        exported = sorted(group["keypoints"][()].tobytes() for group in file.values())
    assert sorted(entry.read("keypoints").tobytes() for entry in entries) == exported

    again = anyview.reconstruct("photos", "collection", max_keypoints=250, workers=2)
    assert again.models == [["0.jpg", "1.jpg", "2.jpg"]]
    with open_store(Path("collection")) as store:
        counts = [
            store.count(key) for (key,) in store._database.execute("SELECT key FROM matches").fetchall()
        ]
    assert set(expected["pairs"]) <= set(counts)


def test_flow_file(objects, run):
    assert run("dense", "a.png", "b.png", "--out", "new")[0] == 0
    with np.load("flow/flow.npz") as old, np.load("new/flow.npz") as new:
        assert {key: (old[key].shape, old[key].dtype) for key in old} == {
            key: (new[key].shape, new[key].dtype) for key in new
        }
        assert old["version"] == new["version"]
        np.testing.assert_array_equal(old["flow"], objects["flow"].flow)
        for flow in (old["flow"], new["flow"]):
            np.testing.assert_allclose(np.median(flow, (0, 1)), (-5, -3), atol=0.05)


@pytest.mark.parametrize("name", ["polar", "dense"])
def test_pickled_features(name, objects, expected):
    for features in (objects[name], pickle.loads(pickle.dumps(objects[name]))):
        assert features.weights == expected[name]["weights"]
        for column in ("keypoints", "scales", "scores"):
            np.testing.assert_allclose(getattr(features, column), expected[name][column], rtol=1e-6)
        np.testing.assert_allclose(features.descriptors[:3], expected[name]["descriptors"], atol=1e-4)
        np.testing.assert_allclose(anyview.match(features, "b.png").matrix[:2, 2], (-5, -3), atol=0.2)


def test_other_pickled_objects(objects, expected):
    np.testing.assert_allclose(objects["result"].matrix[:2, 2], (-5, -3), atol=0.2)
    assert (objects["result"].reason, objects["result"].mirrored) == (None, False)
    assert list(objects["collection"].pairs.values()) == expected["pairs"]
    assert str(objects["progress"]) == "matches: 1 of 2"
    assert objects["prediction"].probabilities == expected["video"]
    again = anyview.action.predict(objects["video"], "clips/wave/0.mp4")
    assert again.probabilities == pytest.approx(expected["video"], abs=1e-3)
    assert [type(layer) for layer in objects["layers"]] == [
        anyview.nn.CameraRing,
        anyview.nn.CameraProjection,
    ]
    assert objects["kornia"](torch.rand(1, 1, 32, 32), 9 * torch.rand(1, 2, 2, 3)).shape == (1, 2, 128)


def test_pickles_open_before_anyview_is_imported():
    script = "import pickle; print(len(pickle.load(open('objects.pickle', 'rb'))['polar']))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "40\n"
