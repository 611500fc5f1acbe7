"""The files that `predict` and `evaluate` read and write."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from videos import encode

from anyview import AnyviewError, action
from anyview.action.data.datasets import find_clips
from anyview.action.data.figures import draw_clip


@pytest.fixture(autouse=True)
def videos(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mp4", "b.mp4", "day-1.mp4"):
        shutil.copyfile(clips / "wave-front-0.mp4", name)
    Path("bad.mp4").write_text("no video")


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def column(name):
    with Path("events.csv").open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    "arguments",
    [
        "--csv day-1.mp4 a.mp4 b.mp4",
        "--csv day-1.mp4 a.mp4 --follow",
        "--csv day-1.mp4 - --follow",
        "--csv a.mp4 a.mp4",
        "--overlay day-1.mp4 a.mp4",
        "--overlay day.mp4 a.mp4 b.mp4",
        "--overlay a.mp4 a.mp4",
    ],
)
def test_a_recording_is_never_replaced(arguments, run, model):
    before = files()
    status, out, err = run("action", "predict", model, *arguments.split())
    assert (status, out, ".mp4: " in err, files()) == (2, "", True, before)


def test_our_own_files_are_replaced_unless_no_video_can_be_read(run, model):
    options = "--csv", "events.csv", "--overlay", "seen.mp4"
    for video in ("a.mp4", "b.mp4"):
        assert run("action", "predict", model, video, *options)[0] == 0
        assert column("path") == [video]
    before = files()
    for failing in (["bad.mp4"], ["bad.mp4", "gone.mp4"]):
        assert run("action", "predict", model, *failing, *options)[0] == 2
    assert run("action", "predict", model, "bad.mp4", "--follow", "--csv", "events.csv")[0] == 2
    assert files() == before
    assert run("action", "predict", model, "bad.mp4", "a.mp4", *options)[0] == 2
    assert (column("path"), files().keys() - before.keys()) == (["a.mp4"], {"seen-2.mp4"})


def test_an_overlay_is_not_taken_for_a_clip(run, model):
    Path("set/wave").mkdir(parents=True)
    shutil.copyfile("a.mp4", "set/wave/a.mp4")
    assert run("action", "predict", model, "a.mp4", "--overlay", "set/wave/seen.mp4")[0] == 0
    assert [clip.path.name for clip in find_clips(Path("set")).test] == ["a.mp4"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_a_live_table_is_continued_and_is_whole_after_sigterm(run, model):
    for _ in range(2):
        assert run("action", "predict", model, "a.mp4", "--follow", "--csv", "events.csv")[0] == 0
        assert column("path") == ["a.mp4"]
    frames = np.concatenate([draw_clip(one, "front", 3) for one in ["squat"] * 3 + ["wave"] * 3] * 3)
    stream = encode(Path("a.ts"), frames, milliseconds=[1000 * n // 12 for n in range(len(frames))])
    command = [sys.executable, "-m", "anyview", "action", "predict", model, "-", "--follow", "--json"]
    with subprocess.Popen(
        [*command, "--csv", "events.csv"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdin.write(stream.read_bytes())
        child.stdin.flush()
        printed = [json.loads(child.stdout.readline())["label"] for _ in range(2)]
        child.terminate()
        assert child.wait() != 0
    assert (column("path")[:3], column("label")[1:3]) == (["a.mp4", "'-", "'-"], printed)


def edited_copy(model, changes):
    card = json.loads((model / "model.json").read_text())
    for name, value in changes.items():
        (card if name in card else card["architecture"])[name] = value
    shutil.copytree(model, "copy", ignore=shutil.ignore_patterns("cache"))
    Path("copy/model.json").write_text(json.dumps(card))
    return "copy"


def test_labels_and_names_reach_the_terminal_without_escape_codes(run, model):
    copy = edited_copy(model, {"labels": ["squat", "\x1b[2Jwave"]})
    Path("list.csv").write_text("path,label,camera\na.mp4,\x1b[2Jwave,\x1b]0;x\x07")
    for arguments in (["predict", copy, "a.mp4", "\x1b[1m.mp4"], ["evaluate", copy, "list.csv"]):
        _, out, err = run("action", *arguments)
        assert ("\\x1b[2Jwave" in out, "\x1b" in out + err) == (True, False)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width": 10**6}, "width"),
        ({"width": 1000, "depth": 50}, "do not fit"),
        ({"size": 10**5}, "size"),
        ({"frames": 10**9}, "frames"),
        ({"classes": 10**12}, "classes"),
        ({"clip_seconds": 1e-30}, "clip_seconds"),
        ({"labels": ["one"]}, "labels"),
        ({"threshold": "high"}, "threshold"),
        ({"input": ["pose"]}, "input"),
        ({"architecture": None}, "damaged"),
    ],
)
def test_a_card_with_wrong_values_is_refused(changes, cause, model):
    with pytest.raises(AnyviewError, match=f"copy.model.*{cause}"):
        action.load_model(edited_copy(model, changes))


def test_deep_json_is_refused():
    Path("model.json").write_text("[" * 100_000)
    with pytest.raises(AnyviewError, match="nested too deeply"):
        action.load_model(".")
