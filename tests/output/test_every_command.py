"""Whatever step of a writing command fails, its folder holds the old result or the new one, never a mixture.

A step is a change to the file system, as Python's audit events report it. Writers in C raise no such
events, and are made to fail by a limit on the size of files.
"""

import errno
import hashlib
import os
import random
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import actors
import numpy as np
import pytest
import rooms
import torch
import typer
from disks import files_of_at_most
from onnx import helper, numpy_helper
from PIL import Image
from skimage import data

import anyview
from anyview.action.data import figures
from anyview.action.tracks.files import write_tracks
from anyview.cli import app
from anyview.media.video import write_video
from anyview.output.place import Place

COLLECTION = "--max-keypoints 300 --workers 2"
DESCRIPTOR = "--batch-size 16 --workers 0 --steps 1"
ACTIONS = "--whole-frames --batch-size 2 --width 4 --frames 4 --steps 1"


class Command(NamedTuple):
    """`earlier` and `later` take the place of the {} in the arguments, or are copied to the folder in/now."""

    arguments: str
    earlier: str
    later: str
    failures: int = 4  # of each kind; each costs a run


COMMANDS = {
    "demo": Command("demo --out out{}", "", "", 1),
    "match": Command("match in/a/0.png {} --plot out/plot.png", "in/a/1.png", "in/a/2.png", 2),
    "dense": Command("dense in/a/0.png {} --out out", "in/a/1.png", "in/a/2.png", 1),
    "align": Command("align {} in/a/0.png --out out/a.tif --save out/a.json", "in/a/1.png", "in/a/2.png"),
    "warp": Command("warp {} --with in/alignment.json --out out/warped.png", "in/a/1.png", "in/a/2.png"),
    "warp points": Command("warp {} --with in/alignment.json --out out/warped.csv", "in/a.csv", "in/b.csv"),
    "stack": Command("stack {} --out out --combine median", "in/a", "in/b"),
    "mosaic": Command("mosaic {} --out out/mosaic.tif", "in/a", "in/b", 2),
    "collect": Command(f"collect {{}} --out out {COLLECTION}", "in/a.mp4", "in/b.mp4", 2),
    "reconstruct": Command(f"reconstruct {{}} --out out {COLLECTION}", "in/room", "in/more", 2),
    "train": Command(f"train in/now --out out {DESCRIPTOR}", "in/a", "in/b", 2),
    "export": Command("export {} --out out/gift.onnx", "gift-polar", "gift-polar-v1"),
    "action demo": Command("action demo --out out --steps 1{}", "", "", 1),
    "action track": Command("action track {} --out out", "in/clips/wave/0.mp4", "in/clips/kick/0.mp4", 1),
    "action find": Command("action find in/wave {} --csv out/found.csv", "in/wave", "in/waves", 1),
    "action export": Command("action export {} --out out/model.onnx", "in/wave-model", "in/kick-model", 1),
    "action train": Command(f"action train in/now --out out {ACTIONS}", "in/clips", "in/others", 2),
    "action evaluate": Command("action evaluate in/model {} --report out/a.html", "in/clips", "in/others", 2),
    "action predict": Command(
        "action predict in/model {} --csv out/events.csv --overlay out/seen.mp4",
        "in/clips/wave/0.mp4",
        "in/clips/kick/0.mp4",
        2,
    ),
}
USERS_FILES = {"notes.txt": b"mine", "a-overlay.jpg": b"mine too", "sparse/0/project.ini": b"and this"}


def test_every_command_that_writes_is_listed():
    def writers(command, names):
        for name, inner in getattr(command, "commands", {}).items():
            yield from writers(inner, [*names, name])
        if {"--out", "--plot", "--report", "--csv"} & {flag for one in command.params for flag in one.opts}:
            yield " ".join(names)

    assert set(writers(typer.main.get_command(app), [])) == COMMANDS.keys() - {"warp points"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, top in (("a", 100), ("b", 130)):
        (folder / name).mkdir()
        for index in range(3):
            frame = data.camera()[top + 3 * index :, 200 + 5 * index :][:96, :96]
            Image.fromarray(frame).save(folder / name / f"{index}.png")
        (folder / f"{name}.csv").write_text(f"x,y\n{top / 10},20\n" + "30,40\n" * 500)
        pan = [data.coffee()[top : top + 120, 8 * index :][:, :160] for index in range(5)]
        write_video(folder / f"{name}.mp4", np.array(pan), 12)
    anyview.align(folder / "a/1.png", folder / "a/0.png").save(folder / "alignment.json")
    for name, count in (("room", 3), ("more", 4)):
        (folder / name).mkdir()
        for index in range(count):
            rooms.view(index).save(folder / name / f"{index}.jpg")
    for seed, name in enumerate(("clips", "others")):
        for action in ("wave", "kick"):
            (folder / name / action).mkdir(parents=True)
            write_video(folder / name / action / "0.mp4", figures.draw_clip(action, "front", seed), 12)
    app(
        ["action", "train", f"{folder}/clips", "--out", f"{folder}/model", *ACTIONS.split()],
        standalone_mode=False,
    )
    for name, actions in (("wave", ["wave"]), ("waves", ["stand", "wave"] * 4), ("kick", ["kick"])):
        (folder / name).mkdir()
        write_tracks(
            actors.sightings(actions), 0, folder / name / "tracks.json", folder / name / "tracks.csv"
        )
    for name in ("wave", "kick"):
        anyview.action.train([(folder / name, name), (folder / "waves", "other")], folder / f"{name}-model")
    return folder


class Steps:
    """Calls a function before each change under one folder. An audit hook cannot be removed, only idled."""

    EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "os.truncate")

    def __init__(self):
        self.folder, self.before_step = None, None
        sys.addaudithook(self.hook)

    def hook(self, event, arguments):
        before_step = self.before_step
        if before_step is None or not isinstance(arguments[0] if arguments else None, str | os.PathLike):
            return
        writes = event in self.EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and Path(arguments[0]).absolute().is_relative_to(self.folder):
            self.before_step = None  # its own changes are no steps
            try:
                before_step()
            finally:
                self.before_step = before_step

    @contextmanager
    def watched(self, folder, before_step):
        self.folder, self.before_step = folder.absolute(), before_step
        try:
            yield
        finally:
            self.before_step = None

    def failing(self, folder, number, error):
        steps = iter(range(sys.maxsize))

        def fail():
            if next(steps) == number:
                raise error

        return self.watched(folder, fail)


@pytest.fixture(scope="module")
def steps():
    return Steps()


def result_in(folder):
    """The hash of each file, less the bookkeeping and what can be made again."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        path.as_posix(): hashlib.sha256((folder / path).read_bytes()).hexdigest()
        for path in paths
        if not {".anyview", "cache"} & set(path.parts)
    }


def result_after_a_kill(folder):
    """What a kill at this moment would leave, once the next run has taken the lock."""
    if not any(folder.rglob("journal.json")):
        return result_in(folder)
    copy = copied(folder, Path("killed").absolute())
    for name in [None, *result_in(copy)]:
        if (place := Place(copy, name, copy)).journal.exists():
            with place.locked():
                pass
    return result_in(copy)


def copied(source, target):
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(source, target)


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    """Tracing a network and drawing the whole demo take long, and change nothing in how files are written."""

    def traced(network, **_):
        weights = numpy_helper.from_array(next(network.parameters()).detach().numpy())
        return SimpleNamespace(model_proto=helper.make_model(helper.make_graph([], "", [], [], [weights])))

    monkeypatch.setattr(torch.onnx, "export", traced)
    lists = {name: [takes[0], takes[-1]] for name, takes in figures._LISTS.items()}
    monkeypatch.setattr(figures, "_LISTS", lists)
    monkeypatch.setattr(figures, "_TAKES", [take for takes in lists.values() for take in takes])


@pytest.mark.parametrize("name", COMMANDS)
def test_the_folder_holds_the_old_result_or_the_new(name, inputs, steps, run, tmp_path, monkeypatch, request):
    if name == "action track":
        request.getfixturevalue("with_people_models")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # the limit on size would cut it short
    command, out, rng = COMMANDS[name], Path("out"), random.Random(name)
    shutil.copytree(inputs, "in")
    if "in/now" in command.arguments:
        shutil.copytree(command.earlier, "in/now")
    for path, content in USERS_FILES.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).write_bytes(content)
    users = result_in(out)

    status, _, errors = run(*command.arguments.format(command.earlier).split())
    assert status == 0, errors
    old, earlier = result_in(out), copied(out, Path("earlier"))
    later = command.arguments.format(command.later).split()
    if "in/now" in command.arguments:
        copied(command.later, "in/now")
    given = result_in(Path("in"))

    after_kills, before = [], {path: (out / path).stat() for path in old}
    with steps.watched(out, lambda: after_kills.append(result_after_a_kill(out))):
        status, _, errors = run(*later)
    assert status == 0, errors
    new = result_in(out)
    changed = {path for path in new if new[path] != old.get(path)}
    assert changed or command.earlier == command.later
    assert users.items() <= new.items()
    assert (after_kills[0], after_kills[-1]) == (old, new)
    assert [found for found in after_kills if found not in (old, new)] == []

    written = [
        path for path in new if path not in old or not os.path.samestat((out / path).stat(), before[path])
    ]
    largest = max((out / path).stat().st_size for path in written)
    failures = [files_of_at_most(largest - 50)]
    failures += (
        files_of_at_most(rng.randrange(largest // 4, largest - 50)) for _ in range(command.failures - 1)
    )
    for number in rng.sample(range(len(after_kills)), command.failures):
        error = rng.choice([OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
        failures.append(steps.failing(out, number, error))
    statuses = []
    for failure in failures:
        copied(earlier, out)
        with failure:
            status, _, errors = run(*later)
        statuses.append(status)
        found = result_in(out)
        assert (status in (0, 2, 130), "Traceback" in errors) == (True, False), errors
        # Some formats hold the time, so a new result is known by which of its files have changed.
        is_new = found.keys() == new.keys() and all(found[path] != old.get(path) for path in changed)
        assert is_new if status == 0 else (found == old or is_new), errors
        assert users.items() <= found.items()
    assert 2 in statuses
    assert result_in(Path("in")) == given
