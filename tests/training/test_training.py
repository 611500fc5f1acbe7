import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import degrees_apart, similarity, transfer, warped
from skimage import data

import anyview
from anyview.runs.checkpoints import SafeCheckpoints
from anyview.training.pairs import patch_pairs
from anyview.training.views import View

OPTIONS = ["--steps", "24", "--batch-size", "32", "--validate-every", "4", "--device", "cpu"]


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "my photos"
    folder.mkdir()
    for name in ("astronaut", "coffee", "camera"):
        Image.fromarray(getattr(data, name)()).save(folder / f"{name}.JPG")
    (folder / "broken.jpg").write_text("not a picture")
    return folder


def test_pairs_are_labelled_with_the_true_turn(photo):
    grey, truth = photo[..., 1] / np.float32(255), similarity(photo, 50, 1.4)
    pixels = np.stack(np.meshgrid(np.arange(600), np.arange(400)), 2).astype(np.float32)
    source = transfer(np.linalg.inv(truth), pixels.reshape(-1, 2)).reshape(pixels.shape)
    visible = np.ones(grey.shape, bool)
    views = View(grey, pixels, visible), View(warped(grey, truth), source, visible)
    pairs = patch_pairs(*views, 200, 0, np.random.default_rng(0))
    assert degrees_apart(pairs.turn.rad2deg().numpy(), 50).max() < 0.1
    assert abs(pairs.log_zoom.median()) < 0.05
    errors = [(pairs.patches0.roll(shift, 3) - pairs.patches1).abs().mean() for shift in range(32)]
    assert np.argmin(errors) == round(50 / 360 * 32)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(run, photos, tmp_path):
    status, out, err = run("train", photos, "--out", tmp_path / "whole", "--workers", 0, *OPTIONS)
    assert (status, out.strip()) == (0, str(tmp_path / "whole/model.safetensors"))
    assert "broken.jpg" in err
    history = json.loads((tmp_path / "whole/validation.json").read_text())["history"]
    assert [row["step"] for row in history] == [4, 8, 12, 16, 20, 24]
    assert history[-1]["loss"] < history[0]["loss"]

    command = ["train", str(photos), "--out", str(tmp_path / "killed"), "--workers", "0", *OPTIONS]
    with subprocess.Popen(
        [sys.executable, "-m", "anyview", *command], stderr=subprocess.PIPE, text=True
    ) as child:
        next(line for line in child.stderr if "step 8:" in line)
        child.kill()
    status, _, err = run(*command)
    assert status == 0
    assert "Resuming at step" in err
    whole, resumed = (
        SafeCheckpoints().load_checkpoint(tmp_path / name / "checkpoint.safetensors")
        for name in ("whole", "killed")
    )
    torch.testing.assert_close(resumed["state_dict"], whole["state_dict"], atol=0, rtol=0)
    assert resumed["history"] == history

    picture = data.chelsea()
    assert anyview.match(picture, np.rot90(picture), model=out.strip()).rotation == pytest.approx(90, abs=1)
    assert run(*command)[0] == 0
    status, _, err = run(*command, "--seed", 5)
    assert status == 2
    assert "other seed" in err


def test_folders_without_photos_are_refused(run, tmp_path):
    for folder, cause in [(tmp_path, "at least 2"), (tmp_path / "missing", "not a folder")]:
        status, _, err = run("train", folder, "--out", tmp_path / "out")
        assert status == 2
        assert cause in err


def test_a_missing_extra_gives_the_install_command(run, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "lightning", None)
    status, _, err = run("train", tmp_path, "--out", tmp_path)
    assert status == 2
    assert 'pip install ".[train]"' in err


def test_a_model_without_its_checkpoint_is_not_overwritten(run, photos, tmp_path):
    (tmp_path / "model.safetensors").write_text("precious")
    status, _, err = run("train", photos, "--out", tmp_path, "--workers", 0, *OPTIONS)
    assert status == 2
    assert "would be overwritten" in err
    assert (tmp_path / "model.safetensors").read_text() == "precious"


def test_batches_from_a_worker_process_train_too(photos, tmp_path):
    command = [sys.executable, "-m", "anyview", "train", photos, "--out", tmp_path / "run", "--workers", "1"]
    subprocess.run([*command, *OPTIONS, "--steps", "6"], check=True, capture_output=True)
    history = json.loads((tmp_path / "run/validation.json").read_text())["history"]
    assert [row["step"] for row in history] == [4, 6]
