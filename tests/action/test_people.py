"""These need the models that find people."""

import base64
import csv
import io
import itertools
import json
import re
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from anyview import action
from anyview.action.data.figures import draw_clip
from anyview.action.people.poses import PoseEstimator
from anyview.action.people.weights import FOLDER_VARIABLE, people_models
from anyview.action.training import recipe
from anyview.cli.action.train import train
from anyview.media.video import stream_frames, write_video

pytestmark = pytest.mark.usefixtures("with_people_models")


@pytest.fixture(scope="module")
def model(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(clips / "train.csv", folder, steps=100, batch_size=8)
    return folder


def portrait(seconds=1.0):
    person = cv2.resize(data.astronaut(), (256, 256), interpolation=cv2.INTER_AREA)
    return np.array([np.pad(person, ((0, 0), (n, 64 - n), (0, 0)), "edge") for n in range(int(10 * seconds))])


def test_training_chooses_joints_and_they_carry_over_to_other_actors_and_cameras(model):
    assert json.loads((model / "model.json").read_text())["architecture"]["input"] == "pose"
    takes = itertools.product(["squat", "wave"], ["front", "front-left", "behind"], range(11, 15))
    clips = [{"video": iter(draw_clip(*take)), "label": take[0], "camera": take[1]} for take in takes]
    summary = action.evaluate(model, clips, fps=12).summary()
    assert (summary["seen"], summary["unseen"] >= 15 / 16) == (1, True)


def test_one_example_is_found_from_another_camera():
    videos = [draw_clip(name, "behind", 5) for name in ("wave", "squat", "kick")]
    assert action.find(draw_clip("squat", "front", 0), videos, fps=12)[0].video == 1


def test_a_generator_gives_boxes_and_joints_and_the_same_files(tmp_path):
    tracks = action.track(iter(portrait()), tmp_path, fps=10)
    (person,), (stored,) = tracks.people, action.load_tracks(tmp_path).people
    assert (person.boxes.shape, person.joints.shape, tracks.seconds) == ((10, 4), (10, 33, 3), 1)
    np.testing.assert_allclose(person.pixels[:, 0], np.c_[112 + np.arange(10), [62] * 10], atol=8)
    np.testing.assert_allclose(stored.pixels, person.pixels, atol=1e-3)


def test_someone_in_the_dark_is_followed():
    grey = portrait().mean(3) / 12 + np.random.default_rng(0).normal(4, 1, (10, 256, 320))
    (person,) = action.track(grey.clip(0).astype(np.uint8), fps=10).people
    assert np.isfinite(person.joints).all((1, 2)).sum() >= 8


def test_someone_whose_pose_is_unsure_keeps_a_track_and_is_unknown(model, monkeypatch):
    monkeypatch.setattr(PoseEstimator, "_is_plausible", lambda *_: False)
    tracks = action.track(portrait(2), fps=10)
    assert [(len(one.boxes), np.isnan(one.joints).all()) for one in tracks.people] == [(20, True)]
    assert action.predict(model, tracks).label == "unknown"


@pytest.mark.parametrize(
    "photo", [data.coffee, data.chelsea, data.rocket, lambda: data.stereo_motorcycle()[0]]
)
def test_a_thing_that_moves_gets_no_pose(photo):
    scene, thing = cv2.resize(data.gravel(), (480, 320)), cv2.resize(photo(), (200, 220))
    frames = np.tile(scene[..., None], (15, 1, 1, 3))
    for index, frame in enumerate(frames):
        frame[40 + 3 * index :, 60 + 9 * index :][:220, :200] = thing
    assert [one.id for one in action.track(frames, fps=10).people if one.landmarks is not None] == []


def test_the_report_keeps_a_clips_shape_and_draws_its_joints(model, tmp_path):
    clips = [(portrait(), label) for label in ("squat", "wave")]
    action.evaluate(model, clips, fps=10, report=tmp_path / "report.html")
    encoded = re.search('base64,([^"]+)', (tmp_path / "report.html").read_text())[1]
    still = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded)))).astype(int)
    is_drawn = np.abs(still - (31, 119, 180)).max(2) < 45
    assert (still.shape, is_drawn[110:170, 60:150].sum() > 60) == ((256, 320, 3), True)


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
    again = "action", "train", clips / "train.csv", "--out", tmp_path, *options[2:], "--input", "pose"
    assert "a fused one" in run(*again)[2]
    (tmp_path / "pixels/model.safetensors").unlink()
    assert run("action", "predict", tmp_path, clips / "wave-front-11.mp4")[0] == 2


def test_auto_keeps_pixels_when_they_do_better_and_then_gives_the_pairs_accuracy(
    model, clips, tmp_path, monkeypatch
):
    def logits(folder):
        is_wave = np.arange(20) >= 10
        return np.c_[~is_wave, is_wave] * (3.0 if folder.subfolder else -1.0)

    monkeypatch.setattr(recipe, "_MIN_CLIPS_FOR_PIXELS", 20)
    monkeypatch.setattr(recipe, "_SUFFICIENT_ACCURACY", 2)
    monkeypatch.setattr(recipe, "stored_logits", logits)
    trained = action.train(clips / "train.csv", tmp_path, steps=2, batch_size=2, cache=model / "cache")
    assert (json.loads((tmp_path / "model.json").read_text())["fused"], trained.held_out_accuracy) == (
        True,
        1,
    )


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
