"""These need the pose models, and are skipped where those cannot be had."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from skimage import data

from anyview import action
from anyview.action.data.figures import draw_clip
from anyview.action.people.weights import FOLDER_VARIABLE, people_models
from anyview.cli.action.train import train
from anyview.errors import SetupError
from anyview.media.video import stream_frames, write_video


@pytest.fixture(scope="module", autouse=True)
def downloaded():
    try:
        people_models()
    except SetupError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def model(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(clips / "train.csv", folder, steps=100, batch_size=8)
    return folder


def test_training_chooses_joints_and_they_carry_over_to_other_actors(run, model, clips):
    assert json.loads((model / "model.json").read_text())["architecture"]["input"] == "pose"
    assert json.loads(run("action", "evaluate", model, clips / "test.csv", "--json")[1])["seen"] >= 0.85


def test_black_frames_and_things_are_nobody(model):
    for frames in (
        np.zeros((9, 90, 120, 3), np.uint8),
        np.array([data.brick()[:240, n : n + 320] for n in range(9)]),
    ):
        result = action.predict(model, frames, fps=10)
        assert (result.label, result.probabilities) == ("nobody", {"squat": 0, "wave": 0})
        assert [(one.start, one.end, one.label, one.person) for one in result.timeline] == [
            (0, 0.9, "nobody", None)
        ]


def test_a_long_video_gives_the_same_events_listed_drawn_and_followed(run, model, tmp_path):
    squat, wave = (np.tile(draw_clip(name, "front", 3), (2, 1, 1, 1)) for name in ("squat", "wave"))
    write_video(video := tmp_path / "=a.mp4", np.concatenate([squat, 0 * squat, wave]), 12)
    out = run(
        "action",
        "predict",
        model,
        video,
        "--json",
        "--csv",
        tmp_path / "a.csv",
        "--overlay",
        tmp_path / "o.mp4",
    )[1]
    timeline = json.loads(out)["timeline"]
    at = [next(one for one in timeline if one["end"] > time) for time in (1, 6, 11)]
    assert [(one["label"], one["person"]) for one in at] == [("squat", 1), ("nobody", None), ("wave", 2)]
    with (tmp_path / "a.csv").open() as file:
        assert [row["label"] for row in csv.DictReader(file)] == [one["label"] for one in timeline]
    assert list(stream_frames(tmp_path / "o.mp4", 8))[-1].end == pytest.approx(12, abs=0.05)
    assert (
        list(map(json.loads, run("action", "predict", model, video, "--json", "--follow")[1].splitlines()))
        == timeline
    )


def test_a_fused_model_needs_both_its_parts(run, model, clips, tmp_path):
    options = "--input", "fused", "--steps", 40, "--batch-size", 8, "--cache", model / "cache"
    assert "joints and pixels" in run("action", "train", clips / "train.csv", "--out", tmp_path, *options)[2]
    fused = action.predict(tmp_path, clips / "wave-front-11.mp4").probabilities["wave"]
    pixels = action.predict(tmp_path / "pixels", clips / "wave-front-11.mp4").probabilities["wave"]
    assert 0.5 < fused != pixels
    (tmp_path / "pixels/model.safetensors").unlink()
    assert run("action", "predict", tmp_path, clips / "wave-front-11.mp4")[0] == 2


def test_two_people_keep_their_numbers_through_a_pan(run, tmp_path):
    person = cv2.resize(data.astronaut(), (256, 256), interpolation=cv2.INTER_AREA)
    scene = np.hstack([person, person[:, ::-1, ::-1]])
    write_video(tmp_path / "a.mp4", np.array([scene[:, n : n + 480] for n in range(20)]), 10)
    status, out, err = run("action", "track", tmp_path / "a.mp4", "--out", tmp_path / "o", "--json")
    assert (status, [line for line in err.splitlines() if "seconds tracked" not in line]) == (0, [])
    assert [(one["id"], one["end"]) for one in json.loads(out)["people"]] == [(1, 2), (2, 2)]
    with (tmp_path / "o/tracks.csv").open() as file:
        noses = [
            float(row["nose_u"]) + 10 * float(row["time"])
            for row in csv.DictReader(file)
            if row["person"] == "1"
        ]
    assert min(np.abs(np.array(noses) - place).max() for place in (113, 400)) < 8


def test_an_earlier_overlay_is_kept_for_the_same_video_and_refuses_another(run, clips, tmp_path):
    video, out = shutil.copy(clips / "wave-front-0.mp4", tmp_path / "a.mp4"), tmp_path / "tracks"
    assert run("action", "track", video, "--out", out)[0] == 0
    before = {path.name: path.read_bytes() for path in out.glob("tracks.*")}
    assert len(before) == 3
    assert run("action", "track", clips / "wave-front-0.mp4", "--out", out, "--no-overlay")[0] == 0

    shutil.copy(clips / "squat-front-0.mp4", video)
    status, _, err = run("action", "track", video, "--out", out, "--no-overlay")
    assert (status, "tracks.mp4" in err, "stale" in err) == (2, True, True)
    assert "is one of the inputs" in run("action", "track", out / "tracks.mp4", "--out", out)[2]
    video.write_text("no video")
    assert run("action", "track", video, "--out", out)[0] == 2
    assert {path.name: path.read_bytes() for path in out.glob("tracks.*")} == before


def test_wrong_model_files_are_refused_and_training_falls_back(run, clips, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr("anyview.action.people.sightings.people_networks", people_models)
    (tmp_path / "pose_detection.tflite").write_bytes(b"cut short")
    arguments = "action", "train", clips / "train.csv", "--steps", 1, "--out"
    status, _, err = run(*arguments, tmp_path / "a", "--input", "pose")
    assert (status, err.count("\n"), "pose_detection.tflite" in err) == (2, 1, True)
    status, _, err = run(*arguments, tmp_path / "b")
    assert (status, "Using whole frames" in err) == (0, True)
