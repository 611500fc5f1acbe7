import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from videos import encode

import anyview
from anyview.action.data.figures import draw_clip
from anyview.media.video import write_video

COMMAND = [sys.executable, "-m", "anyview", "action", "train"]


def test_evaluate_tells_seen_from_unseen_and_warns_of_a_shared_subject(run, model, clips):
    status, out, err = run("action", "evaluate", model, clips / "test.csv", "--json")
    report = json.loads(out)
    assert status == 0
    assert report["per_camera"] == {"front": report["seen"], "side": report["unseen"]}
    assert report["all"] >= 15 / 16  # a coin does so once in 4,000 tries
    assert report["details"]["groups"]["unseen"]["clips"] == 8
    assert "both training and test (p9)" in err
    assert json.loads(run("action", "evaluate", model, clips / "train.csv", "--json")[1])["unseen"] is None
    assert "camera side (unseen)" in run("action", "evaluate", model, clips / "test.csv")[1]


def test_the_report_shows_the_worst_clips_and_keeps_names_as_text(run, model, clips, tmp_path):
    shutil.copy(clips / "squat-front-0.mp4", tmp_path / "a&b.mp4")
    (tmp_path / "list.csv").write_text("path,label,camera\na&b.mp4,wave,<script>x</script>")
    assert run("action", "evaluate", model, tmp_path / "list.csv", "--report", tmp_path / "r.html")[0] == 0
    page = (tmp_path / "r.html").read_text()
    assert "<script>" not in page
    assert all(
        part in page
        for part in ("&lt;script&gt;", "a&amp;b.mp4", "taken for <b>squat</b>", "data:image/jpeg")
    )


def test_a_clip_gets_one_label_from_a_file_or_an_array(run, model, clips):
    report = json.loads(run("action", "predict", model, clips / "wave-front-11.mp4", "--json")[1])
    probability = pytest.approx(report["probabilities"]["wave"])
    assert report["label"] == "wave"
    assert report["timeline"] == [
        {"start": 0, "end": 2, "label": "wave", "probability": probability, "person": None}
    ]
    assert anyview.action.predict(model, draw_clip("wave", "front", 11), fps=12).label == "wave"


def test_a_long_video_gets_a_timeline(model, tmp_path):
    video = np.concatenate([draw_clip(action, "front", 3) for action in ["squat"] * 3 + ["wave"] * 4])
    write_video(tmp_path / "long.mp4", video, 12)
    timeline = anyview.action.predict(anyview.action.load_model(model), tmp_path / "long.mp4").timeline
    assert (timeline[0].start, timeline[-1].end) == (0, 14)
    assert [a.end for a in timeline[:-1]] == [b.start for b in timeline[1:]]
    labels = [next(s.label for s in timeline if s.end > time) for time in (1, 3, 5, 9, 11, 13)]
    assert labels == ["squat"] * 3 + ["wave"] * 3


def test_every_unreadable_clip_is_named_before_training(run, clips, tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    (tmp_path / "list.csv").write_text(f"path,label\ntext.mp4,a\n{clips / 'wave-front-0.mp4'},a\ngone.mp4,b")
    status, _, err = run("action", "train", tmp_path / "list.csv", "--out", tmp_path / "m", "--whole-frames")
    assert status == 2
    assert all(part in err.splitlines()[-1] for part in ("2 of 3", "text.mp4", "gone.mp4"))
    assert not (tmp_path / "m/model.json").exists()


def test_other_folders_and_newer_formats_are_refused(run, model, clips, tmp_path):
    assert "not a model folder" in run("action", "predict", tmp_path, clips / "wave-front-0.mp4")[2]
    (tmp_path / "model.json").write_text(
        json.dumps(json.loads((model / "model.json").read_text()) | {"version": 4})
    )
    assert "newer anyview" in run("action", "predict", tmp_path, clips / "wave-front-0.mp4")[2]


def test_several_labels_a_clip_give_mean_average_precision(run, clips, tmp_path):
    rows = [
        f"{clips}/{a}-front-{p}.mp4,{a}{'|arm' * (a == 'wave')}" for a in ("squat", "wave") for p in range(8)
    ]
    (tmp_path / "list.csv").write_text("\n".join(["path,label", *rows]))
    options = ["--steps", 80, "--batch-size", 8, "--view-layer", "paper", "--whole-frames"]
    assert run("action", "train", tmp_path / "list.csv", "--out", tmp_path / "m", *options)[0] == 0
    report = json.loads(run("action", "evaluate", tmp_path / "m", tmp_path / "list.csv", "--json")[1])
    assert report["mean_average_precision"]["all"] > 0.9
    assert (report["seen"], report["unseen"]) == (None, None)
    assert {s.label for s in anyview.action.predict(tmp_path / "m", clips / "wave-front-0.mp4").timeline} == {
        "arm",
        "wave",
    }


def test_skeletons_are_recognised_from_another_bearing(run, tmp_path):
    rng = np.random.default_rng(0)
    body = rng.normal(size=(6, 3)) * (0.2, 1, 0.2)

    def moving(axis):
        joints = body + rng.normal(0, 0.02, (15, 6, 3))
        joints[:, 0, axis] += np.linspace(0, 1, 15)
        return joints

    for axis, label in enumerate(["reach", "lift"]):
        (tmp_path / "set" / label).mkdir(parents=True)
        for take in range(4):
            np.save(tmp_path / "set" / label / f"{take}.npy", moving(axis))
    assert run("action", "train", tmp_path / "set", "--out", tmp_path / "m", "--steps", 60)[0] == 0
    quarter = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])
    assert [anyview.action.predict(tmp_path / "m", moving(axis) @ quarter).label for axis in (0, 1)] == [
        "reach",
        "lift",
    ]
    with pytest.raises(anyview.AnyviewError, match=r"\(frames, 6, 3\)"):
        anyview.action.predict(tmp_path / "m", np.ones((9, 7, 3)))


def test_a_killed_run_resumes_exactly_and_decodes_nothing_again(run, clips, tmp_path):
    options = [
        str(clips / "train.csv"),
        "--steps",
        "24",
        "--batch-size",
        "4",
        "--whole-frames",
        "--cache",
        str(tmp_path / "cache"),
        "--out",
    ]
    subprocess.run([*COMMAND, *options, tmp_path / "whole"], check=True, capture_output=True)
    cached = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}
    with subprocess.Popen(
        [*COMMAND, *options, tmp_path / "killed"], stderr=subprocess.PIPE, text=True
    ) as child:
        next(line for line in child.stderr if "step 6:" in line)
        child.kill()
    resumed = subprocess.run(
        [*COMMAND, *options, tmp_path / "killed"], check=True, capture_output=True, text=True
    )
    assert "Resuming at step" in resumed.stderr
    whole, killed = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "killed"))
    torch.testing.assert_close(killed, whole, atol=0, rtol=0)
    assert cached == {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}
    assert (
        "other view_layer" in run("action", "train", *options, tmp_path / "whole", "--view-layer", "none")[2]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_and_two_machines_on_loopback_train_the_same_model(clips, tmp_path):
    def start(out, rank, *options):
        environment = os.environ | {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(port),
            "NODE_RANK": str(rank),
        }
        environment |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        arguments = [
            clips / "train.csv",
            "--steps",
            "8",
            "--whole-frames",
            "--device",
            "cpu",
            "--out",
            tmp_path / out,
            *options,
        ]
        return subprocess.Popen([*COMMAND, *arguments], env=environment, stdout=subprocess.PIPE, text=True)

    for out, ranks, option in [("processes", [0], "--processes"), ("machines", [0, 1], "--machines")]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        children = [start(out, rank, option, "2") for rank in ranks]
        try:
            lines = "".join(child.communicate(timeout=300)[0] for child in children).splitlines()
            assert lines.count(str(tmp_path / out)) == 1  # older torch's Gloo prints there too
        finally:
            for child in children:
                child.kill()
    torch.testing.assert_close(
        *(load_file(tmp_path / name / "model.safetensors") for name in ("processes", "machines"))
    )


def test_demo(run, tmp_path):
    status, out, _ = run("action", "demo", "--out", tmp_path, "--steps", 2)
    assert status == 0
    assert "camera above (unseen)" in out
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()


def test_stretches_are_scored_and_so_is_the_uncut_video(run, model, tmp_path):
    acts = ["squat"] * 2 + ["wave"] * 3 + ["squat"] * 3 + ["wave"] * 2
    write_video(tmp_path / "a.mp4", np.concatenate([draw_clip(one, "front", 3) for one in acts]), 12)
    (tmp_path / "list.csv").write_text("path,label,start,end\na.mp4,wave,0:06,0:00:08\na.mp4,wave,12,14")
    report = json.loads(run("action", "evaluate", model, tmp_path / "list.csv", "--json")[1])
    assert (report["all"], report["event_recall"], report["false_alarms_per_hour"]) == (
        0.5,
        0.5,
        pytest.approx(180),
    )
    (tmp_path / "list.csv").write_text("path,label,start,end\na.mp4,wave,150,200")
    assert "start 150 lies outside it" in run("action", "evaluate", model, tmp_path / "list.csv")[2]


def test_one_unreadable_video_does_not_lose_the_others(run, model, clips, tmp_path):
    videos = clips / "wave-front-0.mp4", tmp_path / "gone.mp4", clips / "squat-front-0.mp4"
    status, out, err = run("action", "predict", model, *videos, "--json")
    assert (status, "gone.mp4" in err) == (2, True)
    assert [json.loads(line)["label"] for line in out.splitlines()] == ["wave", "squat"]


def test_a_stream_is_followed_from_standard_input(model, tmp_path):
    frames = np.concatenate([draw_clip(one, "front", 3) for one in ["squat"] * 3 + ["wave"] * 3])
    stream = encode(
        tmp_path / "a.ts", frames, milliseconds=[1000 * n // 12 for n in range(len(frames))]
    ).read_bytes()
    command = [*COMMAND[:-1], "predict", model, "-", "--follow", "--json"]
    events = list(
        map(
            json.loads,
            subprocess.run(command, input=stream, capture_output=True, check=True).stdout.splitlines(),
        )
    )
    assert (events[0]["label"], events[-1]["label"]) == ("squat", "wave")


@pytest.mark.parametrize("options", [{"fps": None}, {"window": "2"}, {"model": None}])
def test_wrong_arguments_get_our_error(model, options):
    with pytest.raises(anyview.AnyviewError):
        anyview.action.predict(**{"model": model, "video": draw_clip("wave", "front", 0), **options})


def test_training_spares_other_models_and_rebuilds_its_cache_under_slurm(run, clips, tmp_path, monkeypatch):
    for name, value in {"SLURM_NTASKS": "4", "SLURM_JOB_NAME": "job", "SLURM_PROCID": "2"}.items():
        monkeypatch.setenv(name, value)
    arguments = (
        "action",
        "train",
        clips / "train.csv",
        "--steps",
        1,
        "--whole-frames",
        "--cache",
        tmp_path / "cache",
    )
    (tmp_path / "model.json").write_text("{}")
    assert "model.json: was not made by anyview" in run(*arguments, "--out", tmp_path)[2]
    assert run(*arguments, "--out", tmp_path / "a")[0] == 0
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:999])
    assert run(*arguments, "--out", tmp_path / "b")[0] == 0
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in "ab"))


def test_a_stream_that_breaks_gives_its_last_events_and_then_its_error(model):
    def frames():
        yield from np.concatenate([draw_clip(one, "front", 3) for one in ["squat"] * 2 + ["wave"] * 2])
        raise ConnectionError

    events = []
    with pytest.raises(ConnectionError):
        for event in anyview.action.follow(model, frames(), fps=12):
            events.append(event)
    assert (events[0].kind, events[-1].kind, events[-1].label, events[-1].end) == ("start", "end", "wave", 8)


def test_a_url_is_not_predicted_and_its_password_is_not_shown(run, model):
    status, _, err = run("action", "predict", model, "rtsp://admin:secret@camera.invalid/live")
    assert (status, "secret" in err, "follow" in err) == (2, False, True)


def test_sigterm_is_not_success(clips, tmp_path):
    command = [
        *COMMAND,
        clips / "train.csv",
        "--whole-frames",
        "--steps",
        "200",
        "--batch-size",
        "2",
        "--out",
        tmp_path,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        next(line for line in child.stderr if "step 50:" in line)
        child.terminate()
        assert "again to resume" in child.stderr.read()
    assert child.returncode == 143
