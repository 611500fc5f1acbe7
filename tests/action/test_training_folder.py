"""What a training does to a folder that holds an earlier one."""

import errno
import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from anyview import AnyviewError, action
from anyview.action.data.datasets import find_clips
from anyview.action.options import Options
from anyview.action.training.recipe import train_split
from anyview.media.tensors import write_tensors
from anyview.runs.checkpoints import read_stored_run
from anyview.runs.folders import run_folder
from anyview.runs.hardware import Hardware

OPTIONS = Options(whole_frames=True, steps=4, batch_size=2, width=4, frames=4)


class Stop(Exception):
    pass


def fill(folder, clips, actor):
    for name in ("squat", "wave"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(clips / f"{name}-front-{actor}.mp4", folder / name / "0.mp4")


def steps_trained(folder="clips", out="model", stop_at=None):
    """The steps at which the run began and ended, or nothing if it had no work."""
    steps = []

    def note(progress):
        if progress.stage == "training" and (progress.done, steps) != (0, [0]):
            steps.append(progress.done)
        if steps and steps[-1] == stop_at:
            raise Stop

    train_split(find_clips(Path(folder)), Path(out), None, OPTIONS, Hardware(torch.device("cpu")), note)
    return steps


def stored(folder="model"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.fixture(autouse=True)
def finished(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(Path("clips"), clips, 0)
    assert steps_trained() == [0, 1, 2, 3, 4]
    return stored()


def test_copied_or_renamed_clips_start_nothing_again(finished):
    cached = sorted(Path("model/cache").iterdir())
    shutil.copytree("clips", "copies", copy_function=shutil.copyfile)
    Path("copies/wave/0.mp4").rename("copies/wave/first.mp4")
    assert steps_trained("copies") == []
    assert (stored(), sorted(Path("model/cache").iterdir())) == (finished, cached)


def test_new_clips_under_old_names_replace_the_model_only_when_done(clips, finished):
    fill(Path("clips"), clips, 1)
    with pytest.raises(Stop):
        steps_trained(stop_at=3)
    assert stored() == finished
    assert steps_trained() == [0, 2, 3, 4]
    steps_trained(out="fresh")
    assert stored()["model.safetensors"] != finished["model.safetensors"]
    torch.testing.assert_close(load_file("model/model.safetensors"), load_file("fresh/model.safetensors"))
    assert not Path("model/.anyview/unfinished").exists()
    assert steps_trained() == []


def test_a_full_disk_at_the_end_of_a_new_training_keeps_both_runs(clips, finished, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill(Path("clips"), clips, 1)
    with monkeypatch.context() as patch, pytest.raises(AnyviewError, match=r"model.*No space left"):
        patch.setattr(shutil, "copyfile", fail)
        steps_trained()
    assert stored() == finished
    assert steps_trained() == []
    assert stored()["model.safetensors"] != finished["model.safetensors"]


def test_a_new_model_replaces_every_part_of_the_earlier_one(clips):
    with run_folder(Path("model"), [], [], Hardware(torch.device("cpu")), job="action training") as folder:
        folder.inside("pixels").stage("model.json").write_text("{}")
        folder.commit()
    Path("model/notes.txt").write_text("mine")
    fill(Path("clips"), clips, 1)
    steps_trained()
    assert (Path("model/pixels").exists(), Path("model/notes.txt").read_text()) == (False, "mine")


def test_another_list_of_clips_is_refused(clips, finished):
    shutil.copyfile(clips / "wave-front-1.mp4", "clips/wave/1.mp4")
    with pytest.raises(AnyviewError, match="other clips"):
        steps_trained()
    assert stored() == finished


def test_a_second_run_on_the_folder_is_refused():
    def start_another(progress):
        if (progress.stage, progress.done) == ("training", 1):
            with pytest.raises(AnyviewError, match="another run is using"):
                steps_trained(out="busy")
            raise Stop

    with pytest.raises(Stop):
        train_split(
            find_clips(Path("clips")),
            Path("busy"),
            None,
            OPTIONS,
            Hardware(torch.device("cpu")),
            start_another,
        )


def test_the_library_prints_nothing(capfd):
    capfd.readouterr()
    steps_trained(out="other")
    heard = []
    action.predict("other", "clips/wave/0.mp4", progress=heard.append)
    assert capfd.readouterr() == ("", "")
    assert (heard[-1].done, heard[-1].total) == (2, None)


def test_a_checkpoint_tells_whether_its_run_has_finished():
    with pytest.raises(Stop):
        steps_trained(out="stopped", stop_at=4)
    runs = [read_stored_run(Path(name, "checkpoint.safetensors")) for name in ("stopped", "model")]
    assert [(run.step, run.is_finished) for run in runs] == [(3, False), (4, True)]


@pytest.mark.parametrize("structure", ["[" * 100_000, "{", "[]", json.dumps({"tensor": "9"})], ids=len)
def test_a_damaged_checkpoint_is_refused(structure):
    write_tensors(Path("damaged"), "anyview-checkpoint", 1, {}, structure=structure)
    with pytest.raises(AnyviewError, match="damaged: is a damaged checkpoint"):
        read_stored_run(Path("damaged"))
