"""Every photo job runs where torch is not installed, and all else says how to get it.

Where it is installed, the commands run in a process that cannot see it.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rooms
from PIL import Image
from skimage import data

from anyview.action.data.figures import draw_clip
from anyview.media.video import write_video

HIDE_TORCH = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    for name in ("frames", "room", "hidden"):
        (folder / name).mkdir()
    for index in range(3):
        Image.fromarray(data.camera()[100 + 3 * index :, 150 + 5 * index :][:160, :160]).save(
            folder / f"frames/{index}.png"
        )
        rooms.view(index).save(folder / f"room/{index}.jpg", quality=95)
    write_video(
        folder / "pan.mp4", np.array([data.coffee()[100:260, 4 * n :][:, :200] for n in range(4)]), 12
    )
    write_video(folder / "wave.mp4", draw_clip("wave", "front", 0), 12)
    (folder / "points.csv").write_text("x,y\n20,30\n")
    (folder / "hidden/sitecustomize.py").write_text(HIDE_TORCH)  # which reaches the workers too
    return folder


@pytest.fixture
def python(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder / "hidden"), prepend=":")

    def python(*arguments, status=0):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return python


@pytest.fixture
def command(python):
    return lambda line, status=0: python("-m", "anyview", *line.split(), status=status)


def test_matching(command, python):
    assert "rotated 130.0 degrees" in command("demo")
    matrix = json.loads(command("match frames/0.png frames/1.png --json"))["matrix"]
    np.testing.assert_allclose(np.array(matrix)[:2, 2], (-5, -3), atol=0.1)
    script = """
import anyview, pickle, shutil
from anyview.weights import FOLDER
shutil.copy(FOLDER / "gift-polar-v1.safetensors", "own.safetensors")
anyview.extract("frames/0.png", model="own.safetensors").save("a.features")
features = pickle.loads(pickle.dumps(anyview.load_features("a.features")))
again = anyview.describe("frames/0.png", features.keypoints, scales=features.scales, model="own.safetensors")
print(anyview.match(features, "frames/1.png").verified, abs(again - features.descriptors).max() < 1e-4)
"""
    assert python("-c", script) == "True True\n"


def test_registration(command):
    command("align frames/0.png frames/1.png --out aligned.tif --save alignment.json")
    command("warp points.csv --with alignment.json --out warped.csv")
    np.testing.assert_allclose(np.loadtxt("warped.csv", delimiter=",", skiprows=1), (15, 27), atol=0.1)
    assert "3 of 3" in command("mosaic frames --out mosaic.png")


def test_a_stack_of_a_video(command):
    assert "4 of 4" in command("stack pan.mp4 --out stacked --combine mean")


def test_reconstruction(command):
    assert "connect 3 photos" in command("collect room --out run")
    assert json.loads(command("reconstruct room --out run --json"))["placed"] == 3
    assert "1.jpg: at " in command("locate run room/1.jpg")


def test_tracking(command, with_people_models):
    command("action track wave.mp4 --out tracks")
    assert len(json.loads(Path("tracks/tracks.json").read_text())["people"]) == 1


@pytest.mark.parametrize(
    "line",
    [
        "dense frames/0.png frames/1.png --out flow",
        "match frames/0.png frames/1.png --model gift-dense",
        "match frames/0.png frames/1.png --device cuda",
        "train frames --out model",
        "export gift-polar --out gift.onnx",
        "action predict model wave.mp4",
        "action evaluate model frames",
        "action train frames --out model",
        "action demo",
        "action find wave.mp4 wave.mp4",
        "action export model --out model.onnx",
    ],
)
def test_a_command_that_needs_torch_names_the_extra(command, line):
    (message,) = command(line, status=2).splitlines()
    assert "torch" in message and "pip install" in message


@pytest.mark.parametrize("use", ["anyview.load_model()", "anyview.nn", "anyview.action.predict"])
def test_a_call_that_needs_torch_names_the_extra(python, use):
    assert 'pip install ".[torch]"' in python("-c", f"import anyview; {use}", status=1).splitlines()[-1]
