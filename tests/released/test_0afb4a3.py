"""Every format that commit 0afb4a3 stored still opens, with the values it had. Never make them again."""

import json
import pickle
import tarfile
from pathlib import Path

import numpy as np
import pytest
from tolerances import SAMPLING_ERROR

import anyview


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("0afb4a3.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


class FeaturesUnpickler(pickle.Unpickler):
    """The file also holds objects of other classes, which are no stored format."""

    def find_class(self, module, name):
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            return type(name, (), {})


@pytest.fixture
def objects():
    with Path("objects.pickle").open("rb") as file:
        return FeaturesUnpickler(file).load()


def history(folder):
    return json.loads(Path(folder, "validation.json").read_text())["history"]


def test_descriptor_model(expected):
    found = anyview.describe("a.png", [[30, 40], [60, 50]], model="descriptor/model.safetensors")
    np.testing.assert_allclose(found, expected["descriptor"], atol=1e-4 + SAMPLING_ERROR)


def test_the_released_weights_load_by_name(objects, expected):
    found = anyview.describe("a.png", [[30, 40], [60, 50]], model="gift-polar-v1")
    np.testing.assert_allclose(found, expected["gift-polar"], atol=1e-4 + SAMPLING_ERROR)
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


def test_collection_folder():
    again = anyview.reconstruct("photos", "collection", max_keypoints=250, workers=2)
    assert again.models == [["0.jpg", "1.jpg", "2.jpg"]]


def test_flow_file(run):
    assert run("dense", "a.png", "b.png", "--out", "new")[0] == 0
    with np.load("flow/flow.npz") as old, np.load("new/flow.npz") as new:
        assert {key: (old[key].shape, old[key].dtype) for key in old} == {
            key: (new[key].shape, new[key].dtype) for key in new
        }
        assert old["version"] == new["version"]
        for flow in (old["flow"], new["flow"]):
            np.testing.assert_allclose(np.median(flow, (0, 1)), (-5, -3), atol=0.05)


@pytest.mark.parametrize("name", ["polar", "dense"])
def test_pickled_features(name, objects, expected):
    for features in (objects[name], pickle.loads(pickle.dumps(objects[name]))):
        assert features.weights == expected[name]["weights"]
        for column in ("keypoints", "scales", "scores"):
            np.testing.assert_allclose(getattr(features, column), expected[name][column], rtol=1e-6)
        np.testing.assert_allclose(
            features.descriptors[:3], expected[name]["descriptors"], atol=1e-4 + SAMPLING_ERROR
        )
        np.testing.assert_allclose(anyview.match(features, "b.png").matrix[:2, 2], (-5, -3), atol=0.2)
