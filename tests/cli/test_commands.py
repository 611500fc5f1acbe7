import json
import subprocess
import sys
from unittest.mock import ANY

import numpy as np
import pytest
from PIL import Image
from scenes import similarity, warped
from skimage import data

import anyview
from anyview.media.images import read_pixels, write_pixels

NEWER_KEYS = "confidence", "reason", "mirrored"


@pytest.fixture
def pair(photo, tmp_path):
    paths = tmp_path / "first $x$.png", tmp_path / "deuxième.PNG"
    write_pixels(paths[0], photo)
    write_pixels(paths[1], warped(photo, similarity(photo, -40, 1.5)))
    return paths


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "anyview", "match", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Match two pictures" in done.stdout
    assert "typer" in done.stderr
    assert "torch" not in done.stderr


def test_version(run):
    status, out, _ = run("--version")
    assert (status, out.split()) == (0, ["anyview", anyview.__version__])


def test_demo(run, tmp_path):
    status, out, _ = run("demo", "--out", tmp_path / "new")
    assert status == 0
    assert "fit a homography" in out
    assert read_pixels(tmp_path / "new/matches.jpg").std() > 30


def test_the_mosaic_demo_places_a_rotated_piece_that_correlates_only_roughly(run, photo, tmp_path):
    status, out, err = run("demo", "mosaic", "--out", tmp_path)
    assert (status, "9 of 9 pictures fit together by rigid" in out, "warning" in err) == (0, True, False)
    fit = anyview.align(tmp_path / "mosaic.png", photo)
    assert (fit.transform in ("translation", "rigid"), fit.error < 0.3) == (True, True)


def test_match_as_json_with_a_plot(run, pair, tmp_path):
    status, out, err = run("match", *pair, "--json", "--plot", tmp_path / "plots/m.png")
    report = json.loads(out)
    assert (status, err) == (0, "")
    assert set(report) == {"verified", "matches", "model", "matrix", "rotation", "zoom", "used", *NEWER_KEYS}
    assert (report["verified"], report["model"], np.shape(report["matrix"])) == (True, "homography", (3, 3))
    assert (report["rotation"], report["zoom"]) == pytest.approx((-40, 1.5), rel=0.01)
    assert read_pixels(tmp_path / "plots/m.png").std() > 30


def test_match_in_words(run, pair):
    assert "degrees clockwise and zoomed 1.50x" in run("match", *pair)[1]


def test_no_overlap_exits_with_1(run, pair, tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "dot.png")
    status, out, _ = run("match", pair[0], tmp_path / "dot.png", "--json", "--plot", tmp_path / "m.svg")
    assert status == 1
    assert json.loads(out) == {
        "verified": False,
        "matches": 0,
        "used": ANY,
        "confidence": 0,
        "mirrored": False,
        "reason": "the second picture has too little detail to match",
    } | dict.fromkeys(["model", "matrix", "rotation", "zoom"])
    assert run("align", pair[0], tmp_path / "dot.png", "--out", tmp_path / "out.png")[0] == 1
    assert not (tmp_path / "out.png").exists()


def test_bad_input_exits_with_2_and_one_line(run, pair, tmp_path):
    write_pixels(tmp_path / "deep.png", np.zeros((9, 9, 1), np.uint16))
    before = pair[0].read_bytes()
    for arguments, cause in [
        (["match", pair[0], tmp_path / "gone.jpg"], "gone.jpg: No such file"),
        (["match", *pair, "--plot", tmp_path / "m.doc"], "m.doc"),
        (["match", *pair, "--plot", pair[0]], "one of the input"),
        (["match", *pair, "--plot", pair[0] / "m.png"], "cannot be written"),
        (["match", *pair, "--model", pair[0]], "not a readable safetensors"),
        (["align", *pair, "--out", pair[0]], "one of the input"),
        (["align", tmp_path / "deep.png", pair[0], "--out", tmp_path / "a.jpg"], "cannot hold uint16"),
    ]:
        status, out, err = run(*arguments)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert cause in err
    assert pair[0].read_bytes() == before


@pytest.mark.parametrize(
    ("dtype", "gain", "name"),
    [("uint8", 1, "a.png"), ("uint16", 16, "a.png"), ("float32", 0.001, "a.tif"), ("int32", 1000, "a.tif")],
)
def test_align_keeps_the_depth_and_takes_the_fixed_frame(run, photo, tmp_path, dtype, gain, name):
    write_pixels(tmp_path / f"moving-{name}", np.rot90(photo).astype(dtype) * gain)
    write_pixels(tmp_path / "fixed.png", photo[50:350, 100:550])
    status, _, err = run(
        "align", tmp_path / f"moving-{name}", tmp_path / "fixed.png", "--out", tmp_path / name
    )
    assert (status, err) == (0, "")
    aligned = read_pixels(tmp_path / name)
    assert aligned.dtype == dtype
    assert np.abs(aligned / gain - photo[50:350, 100:550]).mean() < 0.5
    assert np.ptp(read_pixels(tmp_path / "a-overlay.jpg"), axis=2).mean() < 2


def test_align_warns_of_depth(run, tmp_path):
    for name, picture in zip(("left.png", "right.png"), data.stereo_motorcycle(), strict=False):
        write_pixels(tmp_path / name, picture)
    status, _, err = run(
        "align", tmp_path / "left.png", tmp_path / "right.png", "--out", tmp_path / "out.jpg"
    )
    assert status == 0
    assert "not planar" in err


def test_matching_jpegs_loads_no_plotting_or_rare_codecs(photo, tmp_path):
    write_pixels(tmp_path / "a.jpg", photo)
    command = [sys.executable, "-X", "importtime", "-m", "anyview", "match", "a.jpg", "a.jpg"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "onnxruntime" in done.stderr
    assert not [name for name in ("skimage", "matplotlib", "imagecodecs", " torch\n") if name in done.stderr]


def test_masks_on_the_command_line(run, pair, tmp_path):
    Image.new("1", (600, 400)).save(tmp_path / "nothing.png")
    Image.new("1", (60, 40), 1).save(tmp_path / "small.png")
    status, out, _ = run("match", *pair, "--mask1", tmp_path / "nothing.png")
    assert (status, out) == (1, "No overlap found: the second picture has too little detail to match.\n")
    status, _, err = run("match", *pair, "--mask0", tmp_path / "small.png")
    assert status == 2
    assert "small.png: is 60x40, but its picture is 600x400" in err


@pytest.mark.parametrize("has_depth", [False, True])
def test_align_undoes_a_mirror(run, has_depth, tmp_path):
    left, right, _ = data.stereo_motorcycle()
    write_pixels(tmp_path / "moving.png", (right if has_depth else left)[:, ::-1])
    write_pixels(tmp_path / "fixed.png", left)
    status, out, _ = run(
        "align", tmp_path / "moving.png", tmp_path / "fixed.png", "--out", tmp_path / "a.png"
    )
    assert (status, "mirrored" in out) == (0, True)
    assert np.median(np.abs(read_pixels(tmp_path / "a.png") - left.astype(int))) < (15 if has_depth else 1)
