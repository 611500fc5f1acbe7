"""Pose models from few examples, and search by example. They read tracks, so they need no pose network."""

import csv
import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from actors import acting, sightings, tracks_of
from PIL import Image

from anyview import AnyviewError, action
from anyview.action.tracks.files import write_tracks
from anyview.nn.action.committee import augmented
from anyview.nn.action.landmarks import joints_in_place

TAUGHT = ["bow", "kick", "squat", "wave"]
UNSEEN = ["side", "behind", "above"]


def rows(labels, cameras, actors):
    return [
        {"video": acting(label, camera, actor), "label": label, "camera": camera, "subject": actor}
        for label, camera, actor in itertools.product(labels, cameras, actors)
    ]


def saved(tracks, folder):
    folder.mkdir()
    write_tracks(tracks._sightings, tracks.seconds, folder / "tracks.json", folder / "tracks.csv")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    action.train(rows(TAUGHT, ["front"], [0]), folder := tmp_path_factory.mktemp("one-shot"))
    return folder


@pytest.fixture(scope="module")
def committee(tmp_path_factory):
    labels = [*TAUGHT, "lie", "stand"]
    return action.train(rows(labels, ["front"], range(3)), tmp_path_factory.mktemp("committee"), steps=40)


def test_one_clip_a_class_carries_over_to_other_cameras_and_actors(folder):
    summary = action.evaluate(folder, rows(TAUGHT, UNSEEN, range(1, 5))).summary()
    assert (summary["unseen"] >= 0.95, summary["unknown"] <= 0.15) == (True, True), summary


def test_a_committee_carries_over_too_and_tells_lying_from_standing(committee):
    evaluation = action.evaluate(committee, rows(committee.labels, ["side", "behind"], range(3, 6)))
    assert evaluation.accuracy >= 0.95
    assert "18 clips held out by subject (0, 1, 2)" in committee.held_out


def test_training_does_not_stand_lying_people_up():
    torch.manual_seed(0)
    landmarks = torch.from_numpy(acting("lie").people[0].landmarks)
    joints = augmented(joints_in_place(landmarks.expand(200, -1, -1, -1), 8), mirror=True)
    trunk = torch.nn.functional.normalize((joints[:, :, 3:5] - joints[:, :, 15:17]).mean((1, 2)), dim=1)
    assert trunk[:, 1].abs().median() < 0.3


def test_movement_that_was_not_taught_is_unknown_unless_the_threshold_is_moved(folder):
    untaught = [acting(*take) for take in itertools.product(["stand", "lie"], UNSEEN, range(3))]
    assert np.mean([action.predict(folder, one).label == "unknown" for one in untaught]) >= 0.8
    assert action.predict(folder, untaught[0], threshold=0).label in TAUGHT
    assert action.predict(folder, acting("wave"), threshold=1).label == "unknown"
    with pytest.raises(AnyviewError, match="from 0 to 1"):
        action.predict(folder, untaught[0], threshold=90)


def test_someone_without_a_pose_is_unknown_and_counts_as_wrong(folder):
    assert action.predict(folder, acting("blur"), threshold=0).label == "unknown"
    summary = action.evaluate(folder, [(acting("blur"), "bow"), (acting("bow"), "bow")]).summary()
    assert (summary["all"], summary["unknown"], summary["nobody"]) == (0.5, 0.5, 0)


def test_validation_counts_a_clip_without_a_pose_as_wrong(tmp_path):
    blurred = {"video": acting("blur"), "label": "bow", "subject": 1}
    model = action.train([*rows(["bow", "wave"], ["front"], range(2)), blurred], tmp_path)
    assert model.held_out_accuracy == 0.8


def test_training_from_examples_again_leaves_the_model_as_it_is(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    before = (copy / "model.safetensors").stat().st_mtime_ns
    action.train(rows(TAUGHT, ["front"], [0]), copy)
    assert (copy / "model.safetensors").stat().st_mtime_ns == before
    with pytest.raises(AnyviewError, match="other clips"):
        action.train(rows(TAUGHT[:2], ["front"], [0]), copy)


@pytest.fixture(scope="module")
def day():
    """Two people. The first squats from 7 to 9 s, and the second waves from 8 to 10 s."""
    first = sightings(["stand", "stand", "squat", "stand", "stand"], "side", 1, start=3)
    second = sightings(["stand", "wave", "stand"], "behind", 2, person=2, start=6)
    return tracks_of(first, second, seconds=16)


def test_find_gives_the_moment_and_the_person(day):
    for label, person, start in [("squat", 1, 7), ("wave", 2, 8)]:
        (moment,) = action.find(acting(label), [acting("stand"), day])
        assert (moment.video, moment.person) == (1, person)
        assert (moment.start + moment.end) / 2 == pytest.approx(start + 1, abs=0.6)
    assert action.find(acting("kick"), day) == []


def test_an_embedding_knows_its_action_from_any_camera():
    takes = list(itertools.product(TAUGHT, UNSEEN))
    examples = np.array([action.embed(acting(label)) for label in TAUGHT])
    nearest = [TAUGHT[np.argmax(examples @ action.embed(acting(*take, 1)))] for take in takes]
    assert nearest == [label for label, _ in takes]
    np.testing.assert_allclose(np.linalg.norm(examples, axis=1), 1, atol=1e-5)
    with pytest.raises(AnyviewError, match="pose to be sure"):
        action.embed(acting("blur"))


def test_only_a_track_that_carries_the_actors_on_is_taken_for_theirs():
    wave, other = sightings(["wave"], start=2), sightings(["kick"], person=2)
    other["box"] *= 0.3
    clean = action.embed(tracks_of(wave))
    np.testing.assert_allclose(action.embed(tracks_of(wave, other)), clean, atol=1e-5)
    wave["person"][12:] = 3
    np.testing.assert_allclose(action.embed(tracks_of(wave, other)), clean, atol=1e-5)


def test_bystanders_do_not_outvote_the_one_who_acts(folder):
    idle = (sightings(["stand"] * 3, person=person) for person in (2, 3))
    assert action.predict(folder, tracks_of(sightings(["wave"] * 3), *idle)).label == "wave"


def test_folders_of_tracks_are_clips_even_with_a_plot_and_their_times_are_checked(folder, tmp_path):
    for label in ("bow", "wave"):
        (tmp_path / label).mkdir()
        Image.new("RGB", (9, 9)).save(saved(acting(label), tmp_path / label / "take") / "plot.png")
    assert action.evaluate(folder, tmp_path).answers == ["bow", "wave"]
    with pytest.raises(AnyviewError, match="end 50 lies outside it"):
        action.evaluate(folder, [{"video": tmp_path / "bow/take", "label": "bow", "end": 50}])


def test_the_find_command_takes_a_stretch_and_keeps_what_it_could_read(run, day, tmp_path):
    example = saved(tracks_of(sightings(["wave", "squat"])), tmp_path / "example")
    videos, table = [saved(day, tmp_path / "=day"), tmp_path / "gone.csv"], tmp_path / "found.csv"
    status, out, err = run("action", "find", example, *videos, "--start", 2, "--json", "--csv", table)
    assert (status, "gone.csv" in err, json.loads(out)["person"]) == (2, True, 1)
    with table.open() as file:
        assert [(row["path"], row["person"]) for row in csv.DictReader(file)] == [(str(videos[0]), "1")]
    assert "inputs" in run("action", "find", example, videos[0], "--csv", example / "tracks.csv")[2]


def test_saved_tracks_give_the_same_timeline(folder, day, tmp_path):
    expected = [(one.start, one.end, one.label, one.person) for one in action.predict(folder, day).timeline]
    assert {(0, 3, "nobody", None), (13, 16, "nobody", None)} <= set(expected)
    assert {one[2:] for one in expected} >= {("squat", 1), ("wave", 2)}
    path = saved(day, tmp_path / "day")
    for source in (path, path / "tracks.csv", path / "tracks.json", action.load_tracks(path)):
        timeline = action.predict(folder, source).timeline
        assert [(one.start, one.end, one.label, one.person) for one in timeline] == expected


def test_a_table_of_tracks_that_a_spreadsheet_saved_again_is_the_same(tmp_path):
    table = saved(acting("wave"), tmp_path / "tracks") / "tracks.csv"
    before = action.load_tracks(table).people[0].landmarks
    lines = table.read_text().replace(",", ";").replace(".", ",").title().splitlines()
    table.write_text("".join(f"note;{line}\n" for line in lines) + ";;\n", "utf-8-sig")
    np.testing.assert_array_equal(action.load_tracks(table).people[0].landmarks, before)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("nose_u", "u"), "no column nose_u"),
        (lambda text: text[:-400], "line 21.*cells"),
        (lambda text: text + text.splitlines()[1], "order of time"),
        (lambda text: text.replace("\n0.1,1,", "\nsoon,1,"), "line 2"),
    ],
)
def test_a_table_of_tracks_that_was_changed_names_the_cause(change, cause, tmp_path):
    table = saved(acting("wave"), tmp_path / "tracks") / "tracks.csv"
    table.write_text(change(table.read_text()))
    with pytest.raises(AnyviewError, match=cause):
        action.load_tracks(table)


def test_a_model_of_pixels_refuses_tracks_and_is_not_exported(model, tmp_path):
    with pytest.raises(AnyviewError, match="--input pose"):
        action.predict(model, acting("wave"))
    with pytest.raises(AnyviewError, match="whole frames"):
        action.export(model, tmp_path / "model.onnx")


def test_events_start_before_they_end_and_carry_the_person(folder, day):
    events, open_events = list(action.follow(folder, day)), set()
    for event in events:
        key = event.person, event.label, event.start
        assert (key in open_events) == (event.kind == "end")
        open_events ^= {key}
    ends = sorted((one.start, one.person or 0, one.end, one.label) for one in events if one.kind == "end")
    timeline = action.predict(folder, day).timeline
    assert (open_events, ends) == (
        set(),
        [(one.start, one.person or 0, one.end, one.label) for one in timeline],
    )
    wave = next(event for event in events if event.label == "wave")
    assert (wave.box[0] < 400 < wave.box[2], wave.joints.shape, wave.pixels.shape) == (True, (33, 3), (33, 2))


def test_the_command_prints_starts_only_when_asked(run, folder, day, tmp_path):
    arguments = "action", "predict", folder, saved(day, tmp_path / "day"), "--follow", "--json"
    ends = list(map(json.loads, run(*arguments)[1].splitlines()))
    both = list(map(json.loads, run(*arguments, "--starts")[1].splitlines()))
    assert (len(both), both[0]["kind"], "kind" in ends[0]) == (2 * len(ends), "start", False)
    labels = {json.loads(line)["label"] for line in run(*arguments, "--threshold", 1)[1].splitlines()}
    assert labels == {"nobody", "unknown"}


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_loads_a_model_after_its_parent_has_used_threads(folder, tmp_path):
    script = """
import multiprocessing, sys, torch
from anyview import action
torch.set_num_threads(2)
def label(_):
    return action.predict(*sys.argv[1:]).label
print(label(0), multiprocessing.get_context("fork").Pool(1).map_async(label, [0]).get(60))
"""
    command = [sys.executable, "-c", script, folder, saved(acting("wave"), tmp_path / "wave")]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "wave ['wave']\n"


def test_an_exported_model_gives_the_same_probabilities_at_any_length(committee, tmp_path):
    action.export(committee, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == committee.labels
    for frames in (4, 13, 20):
        tracks = tracks_of(sightings(["squat"], "side")[-frames:], seconds=2)
        (found,) = session.run(None, {"landmarks": tracks.people[0].landmarks})
        expected = action.predict(committee, tracks).probabilities
        np.testing.assert_allclose(found, list(expected.values()), atol=1e-4)


@pytest.mark.parametrize(
    ("clips", "options", "cause"),
    [
        (None, {}, "expected a CSV"),
        (["a.mp4"], {}, "clip 1: must be"),
        ([("a.mp4", None)], {}, "needs both"),
        ([(5, "wave")], {}, "clip 1: expected a path"),
        ([], {}, "at least 2 labels"),
        ([], {"epochs": 3}, "no option epochs"),
        ([], {"steps": 0}, "steps must be"),
        ([], {"input": "depth"}, "input must be"),
    ],
)
def test_wrong_arguments_to_train_get_our_error(clips, options, cause, tmp_path):
    with pytest.raises(AnyviewError, match=cause):
        action.train(clips, tmp_path, **options)
