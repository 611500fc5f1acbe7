import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import degrees_apart, similarity, transfer, warped
from skimage import data

import anyview
from anyview.nn import build_descriptor
from anyview.runs.checkpoints import SafeCheckpoints
from anyview.training.data.homographies import ViewSets
from anyview.training.data.pairs import PatchPairs, _varied, patch_pairs
from anyview.training.data.views import TrainingView
from anyview.training.dense_run import contrast, head_viewpoints
from anyview.training.feature_bank import FeatureBank
from anyview.training.loop import first_network
from anyview.training.recipe import Recipe

OPTIONS = ["--steps", "24", "--batch-size", "32", "--validate-every", "4", "--device", "cpu"]


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "my photos"
    folder.mkdir()
    for name in ("astronaut", "coffee", "camera"):
        Image.fromarray(getattr(data, name)()).save(folder / f"{name}.JPG")
    (folder / "broken.jpg").write_text("not a picture")
    return folder


def test_pairs_are_labelled_with_the_true_rotation(photo):
    grey, truth = photo[..., 1] / np.float32(255), similarity(photo, 50, 1.4)
    pixels = np.stack(np.meshgrid(np.arange(600), np.arange(400)), 2).astype(np.float32)
    source = transfer(np.linalg.inv(truth), pixels.reshape(-1, 2)).reshape(pixels.shape)
    visible = np.ones(grey.shape, bool)
    views = TrainingView(grey, pixels, visible), TrainingView(warped(grey, truth), source, visible)
    pairs = patch_pairs(*views, 200, 0, np.random.default_rng(0))
    assert degrees_apart(pairs.rotation.rad2deg().numpy(), 50).max() < 0.1
    assert abs(pairs.log_zoom.median()) < 0.05
    errors = [(pairs.patches0.roll(shift, 3) - pairs.patches1).abs().mean() for shift in range(32)]
    assert np.argmin(errors) == round(50 / 360 * 32)


def test_banked_pairs_keep_their_labels_when_rotated_and_mirrored():
    patches = torch.rand(4, 1, 16, 32)
    pairs = PatchPairs(
        patches, patches.roll(5, 3), torch.full((4,), 5 * 2 * np.pi / 32), *[torch.zeros(4)] * 3
    )
    for seed in range(8):
        varied = _varied(pairs, np.random.default_rng(seed))
        shift = round(varied.rotation[0].item() / (2 * np.pi) * 32)
        assert torch.equal(varied.patches0.roll(shift, 3), varied.patches1)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(run, photos, tmp_path):
    status, out, err = run("train", photos, "--out", tmp_path / "whole", "--workers", 0, *OPTIONS)
    assert (status, out.strip()) == (0, str(tmp_path / "whole/model.safetensors"))
    assert "broken.jpg" in err
    history = json.loads((tmp_path / "whole/validation.json").read_text())["history"]
    assert [row["step"] for row in history] == [4, 8, 12, 16, 20, 24]
    # So few steps teach the rotation first; the loss rises while batch norm warms up.
    assert history[-1]["turn_error"] < 0.8 * history[0]["turn_error"]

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


def test_photos_are_known_by_their_content(run, photos, tmp_path):
    def train(folder, out):
        status, _, err = run("train", folder, "--out", tmp_path / out, *SHORT, "--steps", 2)
        assert status == 0
        return "step 2:" in err, anyview.load_model(tmp_path / out / "model.safetensors").state_dict()

    _, first = train(photos, "run")
    copies = shutil.copytree(photos, tmp_path / "copies", copy_function=shutil.copyfile)
    assert not train(copies, "run")[0]
    Image.fromarray(data.chelsea()).save(photos / "coffee.JPG")
    has_trained, second = train(photos, "run")
    assert has_trained
    assert not all(torch.equal(first[name], second[name]) for name in first)
    torch.testing.assert_close(second, train(shutil.copytree(photos, tmp_path / "new"), "fresh")[1])

    Image.fromarray(data.coins()).save(photos / "coins.png")
    assert "other photos" in run("train", photos, "--out", tmp_path / "run", *SHORT, "--steps", 2)[2]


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


SHORT = ["--workers", 0, "--batch-size", 32, "--validate-every", 2]


def test_the_published_recipe_trains_the_extractor_and_then_the_head(run, photos, tmp_path):
    grid = ["--architecture", "gift-1", "--scales", 2, "--rotations", 4, "--full-circle"]
    for name, steps in [("first", 2), ("both", 4)]:
        assert (
            run(
                "train",
                photos,
                "--out",
                tmp_path / name,
                *grid,
                *SHORT,
                "--steps",
                steps,
                "--extractor-steps",
                2,
            )[0]
            == 0
        )
    first, both = (anyview.load_model(tmp_path / name / "model.safetensors") for name in ("first", "both"))
    torch.manual_seed(0)
    fresh = build_descriptor("gift-1", scales=2, rotations=4, full_circle=True)

    def same(a, b):
        return all(torch.equal(*pair) for pair in zip(a.parameters(), b.parameters(), strict=True))

    assert both.grid == fresh.grid
    assert (same(first.extractor, fresh.extractor), same(first.head, fresh.head)) == (False, True)
    assert (same(both.extractor, first.extractor), same(both.head, first.head)) == (True, False)


@pytest.mark.parametrize(
    "options",
    [
        ["--start-from", "gift-polar"],
        ["--start-from", "gift-dense", "--architecture", "accumulated-stability", "--scales", 2],
        ["--architecture", "vcnn"],
    ],
)
def test_a_trained_file_matches_pictures(options, run, photos, tmp_path):
    status, out, _ = run("train", photos, "--out", tmp_path / "run", *options, *SHORT, "--steps", 2)
    assert status == 0
    picture = data.chelsea()[50:250, 100:350]
    assert anyview.match(picture, picture[16:, 8:], model=out.strip()).rotation == pytest.approx(0, abs=1)


def test_adapting_starts_at_the_shipped_weights():
    for name in ("gift-polar", "gift-dense"):
        network = first_network(Recipe(1, 16, 1, 0, start_from=name))
        torch.testing.assert_close(network.state_dict(), anyview.load_model(name).state_dict())


def test_the_bank_holds_the_same_points_in_every_view(photos):
    network = anyview.load_model("gift-1")
    views = ViewSets([photos / "astronaut.JPG"], head_viewpoints(network.grid)._replace(side=192), 64, 0)
    bank = FeatureBank(network, views, 1)
    features, points = bank[0]
    with torch.no_grad():
        descriptors = torch.stack([network.head(view.float()) for view in features[:2]])
    assert contrast(descriptors, points[:2])["pck"] > 0.5
    assert contrast(torch.stack([descriptors[0], descriptors[1].roll(1, 0)]), points[:2])["pck"] < 0.2
    pair = bank.batch(32, np.random.default_rng(0))
    (view0, point0), (view1, point1) = ((points == point).all(2).nonzero()[0] for point in pair.points[:, 3])
    assert (view0 != view1, point0 == point1) == (True, True)
    torch.testing.assert_close(pair.features[:, 3], features[[view0, view1], point0])


def test_points_at_one_place_are_not_taught_apart():
    descriptors = torch.eye(3)[[0, 0, 1]].expand(2, -1, -1)
    together, apart = (torch.tensor([[0.0, 0], [gap, 0], [90, 0]]).expand(2, -1, -1) for gap in (2, 40))
    assert contrast(descriptors, together)["loss"] < 1e-6
    assert contrast(descriptors, apart)["loss"] == pytest.approx(2 / 3 * np.log(2))


def test_gift_6_starts_as_the_gift_1_that_it_is_given():
    deep, shallow = first_network(Recipe(1, 16, 1, 0, "gift-6", "gift-1")), anyview.load_model("gift-1")
    groups = torch.nn.functional.normalize(torch.randn(8, 32, 5, 5))
    assert deep.architecture == "gift-6"
    torch.testing.assert_close(deep.head(groups), shallow.head(groups))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--architecture", "gift"], "choose from"),
        (["--full-circle"], "gift-polar has no grid"),
        (["--architecture", "gift-1", "--start-from", "gift-polar"], "no weights for gift-1"),
        (["--architecture", "gift-1", "--rotations", 99], "32 rotations"),
        (["--architecture", "gift-1", "--extractor-steps", 9, "--steps", 5], "more than"),
    ],
)
def test_recipes_that_cannot_work_are_refused(options, cause, run, photos, tmp_path):
    status, _, err = run("train", photos, "--out", tmp_path / "run", *options)
    assert status == 2
    assert cause in err
