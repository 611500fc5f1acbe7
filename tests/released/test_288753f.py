"""Every format that commit 288753f stored still opens, with the values it had. Never make them again."""

import json
import pickle
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rooms
from tolerances import SAMPLING_ERROR

import anyview

POINTS = [[30, 40], [60, 50]]


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("288753f.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def record(path):
    return json.loads(Path(path).read_text())


def test_descriptor_model(expected):
    found = anyview.describe("frames/a.png", POINTS, model="descriptor/model.safetensors")
    np.testing.assert_allclose(found, expected["descriptor"], atol=1e-4 + SAMPLING_ERROR)


def test_action_model_of_whole_frames(expected):
    found = anyview.action.predict("video", "clips/wave/0.mp4")
    assert found.probabilities == pytest.approx(expected["video"], abs=1e-3)


def test_action_model_of_joints(expected, with_people_models):
    found = anyview.action.predict("pose", "clips/wave/0.mp4")
    assert found.probabilities == pytest.approx(expected["pose"], abs=1e-2)


@pytest.mark.parametrize(
    ("folder", "command", "steps"),
    [
        ("descriptor", "train photos --steps 4 --batch-size 16 --validate-every 2 --workers 0", [2, 4]),
        (
            "video",
            "action train clips --whole-frames --steps 8 --batch-size 2 --width 4 --frames 4",
            [2, 4, 6, 8],
        ),
    ],
)
def test_checkpoints_resume(folder, command, steps, run):
    (first,) = record(f"{folder}/validation.json")["history"]
    status, _, err = run(*command.split(), "--out", folder)
    assert (status, "Resuming at step 2" in err) == (0, True)
    history = record(f"{folder}/validation.json")["history"]
    assert (history[0], [row["step"] for row in history]) == (first, steps)


@pytest.mark.parametrize("name", ["map", "elastic"])
def test_alignments(name, expected):
    anyview.load_alignment(f"{name}.json").save("again.json")
    for file in (f"{name}.json", "again.json"):
        alignment = anyview.load_alignment(file)
        np.testing.assert_allclose(alignment.map(POINTS), expected[name], atol=1e-3)
        alignment.warp_file("moving.tif", "warped.tif")
        with rasterio.open("warped.tif") as warped, rasterio.open("fixed.tif") as fixed:
            assert (warped.crs, warped.transform) == (fixed.crs, fixed.transform)


def test_stack_folder_takes_a_new_run():
    before = record("stacked/stack.json")["matrices"]
    after = anyview.stack("frames", "stacked", combine="median").matrices
    assert list(after) == list(before)
    np.testing.assert_allclose(list(after.values()), list(before.values()), atol=0.1)


def test_tracks_folder_takes_a_new_run(run, with_people_models):
    (before,) = record("tracks/tracks.json")["people"]
    assert run("action", "track", "clips/wave/0.mp4", "--out", "tracks")[0] == 0
    assert record("tracks/tracks.json")["people"] == [pytest.approx(before, abs=0.2)]


def test_tracks_are_classified(expected):
    (stay,), (person,) = record("tracks/tracks.json")["people"], anyview.action.load_tracks("tracks").people
    assert (person.start, person.end) == pytest.approx((stay["start"], stay["end"]), abs=0.05)
    assert anyview.action.predict("pose", "tracks").probabilities == pytest.approx(expected["pose"], abs=1e-2)


def test_flow_folder_takes_a_new_run(run):
    assert run("dense", "frames/a.png", "frames/c.png", "--out", "flow")[0] == 0
    with np.load("flow/flow.npz") as stored:
        np.testing.assert_allclose(np.median(stored["flow"], (0, 1)), (-10, -6), atol=0.1)


def test_frames_of_a_video_take_a_new_run():
    before = record("pan/frames/frames.json")["names"]
    assert anyview.collect("pan.mp4", "pan", max_keypoints=100, workers=2).groups == [before]


def test_reconstruction_locates_a_photo(expected):
    (location,) = anyview.locate("survey", "photos/1.jpg")
    np.testing.assert_allclose(location.centre, expected["centre"], atol=0.2)


@pytest.mark.parametrize("photos", [None, "photos"])
def test_reconstruction_is_densified_from_its_cache_or_its_photos(photos, expected, caplog):
    cloud = anyview.densify("survey", photos=photos, workers=2)
    assert (cloud.points > 30_000, cloud.photos, cloud.laz.exists()) == (True, 4, True)
    assert ("--photos" in caplog.text) == (photos is None)
    (location,) = anyview.locate("survey", "photos/1.jpg")
    np.testing.assert_allclose(location.centre, expected["centre"], atol=0.2)


def test_reconstruction_extends_in_its_own_frame(expected):
    origin = record("survey/georeference.json")["origin"]
    rooms.view(4).save("photos/4.jpg", quality=85)
    again = anyview.reconstruct("photos", "survey", max_keypoints=300, workers=2)
    assert again.models == [[*expected["models"][0], "4.jpg"]]
    assert record("survey/georeference.json")["origin"] == origin


def test_reconstruction_without_its_cache_takes_a_new_run(expected):
    shutil.rmtree("survey/cache")
    assert anyview.reconstruct("photos", "survey", max_keypoints=300, workers=2).models == expected["models"]


@pytest.mark.parametrize("name", ["polar", "dense"])
def test_pickled_features(name, expected):
    stored = pickle.loads(Path("features.pickle").read_bytes())[name]
    stored.save("saved.features")
    for features in (stored, pickle.loads(pickle.dumps(stored)), anyview.load_features("saved.features")):
        assert features.weights == expected[name]["weights"]
        for column in ("keypoints", "scales", "scores"):
            np.testing.assert_allclose(getattr(features, column), expected[name][column], rtol=1e-6)
        np.testing.assert_allclose(
            features.descriptors[:3], expected[name]["descriptors"], atol=1e-4 + SAMPLING_ERROR
        )
        np.testing.assert_allclose(anyview.match(features, "frames/b.png").matrix[:2, 2], (-5, -3), atol=0.2)


def test_pickled_features_open_before_anyview_is_imported():
    script = "import pickle; print(len(pickle.load(open('features.pickle', 'rb'))['polar']))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "40\n"


def test_a_stack_folder_among_its_frames_takes_a_new_run():
    shutil.move("stacked", "frames")
    assert list(anyview.stack("frames", "frames/stacked", combine="median").matrices) == [
        "a.png",
        "b.png",
        "c.png",
    ]
