"""Each option of `reconstruct`, through the command line. The list at the top names the tests elsewhere."""

import json
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pycolmap
import pytest
import typer
from flights import control_list, flight
from PIL import ExifTags, Image
from rooms import view

import anyview
from anyview.cli import app
from anyview.viewgraph import verification

TESTED_ELSEWHERE = {
    "--camera-model": "test_wide_lenses_give_the_true_cameras",
    "--intrinsics": "test_a_calibration_and_masks_are_kept_to_and_pictures_are_undistorted",
    "--masks": "test_a_calibration_and_masks_are_kept_to_and_pictures_are_undistorted",
    "--undistort": "test_undistorting_later_keeps_the_model_and_is_no_input",
    "--reproducible": "test_a_kill_in_each_stage_changes_nothing",
    "--pairs": "test_a_users_list_is_followed",
    "--neighbours": "test_a_sequence_is_in_the_order_of_its_numbers",
    "--scheduler": "test_a_cluster_that_loses_a_worker_gives_the_local_result",
    "--model": "test_changed_settings_and_weights_reuse_nothing_stale",
}


def test_every_option_has_a_test():
    flags = {one.opts[0] for one in typer.main.get_command(app).commands["reconstruct"].params}
    here = set(re.findall(r'"(--[a-z-]+)"(?!:)', Path(__file__).read_text(encoding="utf-8")))
    assert flags - here - TESTED_ELSEWHERE.keys() == {"photos"}
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("*.py"))
    assert [name for name in TESTED_ELSEWHERE.values() if f"def {name}(" not in tests] == []


@pytest.fixture
def reconstruct(run):
    def reconstruct(photos, out, *options):
        status, printed, err = run("reconstruct", photos, "--out", out, "--json", "--workers", 2, *options)
        assert status == 0, err
        return json.loads(printed)

    return reconstruct


def test_single_camera_overrules_exif(reconstruct, tmp_path):
    (tmp_path / "photos").mkdir()
    for index in range(4):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 36
        exif[ExifTags.Base.Make] = "ab"[index % 2]
        view(index).save(tmp_path / f"photos/{index}.png", exif=exif)
    for options, count in (([], 2), (["--single-camera"], 1)):
        reconstruct(tmp_path / "photos", tmp_path / "out", "--max-keypoints", 900, *options)
        assert pycolmap.Reconstruction(tmp_path / "out/sparse/0").num_cameras() == count
    with h5py.File(tmp_path / "out/features.h5") as features:
        assert len(features["0.png/keypoints"]) == 900


def test_max_size_reads_less_and_keeps_the_model_at_full_size(room, built, reconstruct, tmp_path):
    assert reconstruct(room, tmp_path, "--max-size", 260)["points"] < 0.7 * built.points
    cameras = pycolmap.Reconstruction(tmp_path / "sparse/0").cameras.values()
    assert {(camera.width, camera.height) for camera in cameras} == {(400, 300)}


def test_effort_and_seed_reach_the_matcher(cached, reconstruct, monkeypatch):
    seen, search = set(), verification.search

    def watched(features0, features1, keypoints, options, seed):
        seen.add((bool(options.tilts), seed))
        return search(features0, features1, keypoints, options, seed)

    monkeypatch.setattr(verification, "search", watched)
    monkeypatch.setattr("anyview.reconstruction.run.local_executor", lambda _: anyview.viewgraph.Serial())
    reconstruct(*cached, "--effort", "thorough", "--seed", 7, "--device", "cpu")
    assert seen == {(True, 7)}


def test_a_device_that_is_not_there_is_refused(cached, run):
    status, _, err = run("reconstruct", cached[0], "--out", cached[1], "--device", "cuda:99")
    assert (status, "cuda" in err) == (2, True)


def test_the_accuracies_decide_whether_gps_or_control_points_give_the_scale(flown_copy, reconstruct):
    """The list makes the site 1% too large, which is 20 cm at its corners."""
    targets = {"a": (-18, -13, 0), "b": (10, -12, 0), "c": (9, 13, 0), "d": (-17, 12, 0)}
    positions = 1.01 * np.array([*targets.values()]) + (500_000, 5_200_000, 300)
    text = control_list(flight((-13, 0, 13), (-16, -4, 8)), targets, positions=positions)
    (flown_copy / "gcp.txt").write_text(text)
    arguments = (
        flown_copy / "photos",
        flown_copy / "run",
        "--max-keypoints",
        800,
        "--gcp",
        flown_copy / "gcp.txt",
    )
    by_points = reconstruct(*arguments, "--gps-accuracy", 2)["accuracy"]
    by_gps = reconstruct(*arguments, "--gcp-accuracy", 2)["accuracy"]
    assert by_points["control_horizontal"] < 0.03 and by_points["gps_horizontal"] > 0.1
    assert by_gps["gps_horizontal"] < 0.03 and by_gps["control_horizontal"] > 0.15
    with pycolmap.Database.open(flown_copy / "run/database.db") as database:
        assert database.num_pose_priors() == 9


def test_a_list_that_no_model_can_use_is_refused(flown_copy, run):
    (flown_copy / "gcp.txt").write_text("EPSG:32633\n500000 5200000 300 100 100 000.jpg a")
    options = "--max-keypoints", 800, "--gcp", flown_copy / "gcp.txt"
    status, _, err = run("reconstruct", flown_copy / "photos", "--out", flown_copy / "run", *options)
    assert (status, "0 control points are marked in two" in err) == (2, True)


@pytest.mark.parametrize("value", [0, -1, float("nan"), "2"])
def test_an_accuracy_must_be_a_length(value, room, tmp_path):
    with pytest.raises(anyview.AnyviewError, match="gps_accuracy must be a number of metres"):
        anyview.reconstruct(room, tmp_path, gps_accuracy=value)


def test_progress_goes_through_every_step_and_ends_with_the_run(cached):
    seen = []
    anyview.reconstruct(*cached, workers=2, progress=seen.append)
    steps = [one.step for one in seen]
    assert (steps == sorted(steps), steps[-1], seen[-1].steps) == (True, 4, 4)
    assert (seen[-1].stage, seen[-1].done) == ("writing", seen[-1].total)
    assert {one.stage for one in seen if one.done == 0} >= {
        "mapping",
        "calibrating",
        "adjusting",
        "georeferencing",
    }


def test_what_native_libraries_print_does_not_reach_the_terminal():
    script = """
import os
from anyview.cli.terminal import note, say, without_native_output
with without_native_output():
    os.write(1, b"CHOLMOD warning"), os.write(2, b"W20250101 ceres"), say("result"), note("progress")
os.write(2, b"after")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("result\n", "progress\nafter")
