import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
import torch

import anyview
from anyview.media.images import write_pixels


def match_into(stdout, photo, folder, buffered):
    write_pixels(folder / "a.png", photo[:200, :200])
    command = [sys.executable, "-m", "anyview", "match", "a.png", "a.png", "--json"]
    environment = os.environ | {"PYTHONUNBUFFERED": "" if buffered else "1"}
    done = subprocess.run(
        command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment
    )
    return done.returncode, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("buffered", [True, False])
def test_output_that_cannot_be_written_is_not_no_overlap(photo, tmp_path, buffered):
    with Path("/dev/full").open("w") as full:
        status, errors = match_into(full, photo, tmp_path, buffered)
    assert (status, errors) == (2, "anyview: the output cannot be written: No space left on device\n")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert match_into(pipe, photo, tmp_path, buffered) == (141, "")


@pytest.mark.parametrize(
    "exhaust",
    [
        lambda: bytes(2**60),
        lambda: torch.empty(2**58),
        lambda: cv2.resize(torch.ones(2, 2).numpy(), (2**29, 2**29)),
    ],
)
def test_running_out_of_memory_is_said(run, monkeypatch, exhaust):
    monkeypatch.setattr(anyview, "match", lambda *_, **__: exhaust())
    assert run("match", "a", "b") == (2, "", "anyview: out of memory; try smaller input, or fewer workers\n")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("demo", "matches.jpg"),
        ("dense a.png b.png", "flow.flo"),
        ("action demo", "train.csv"),
        ("action track a.mp4", "tracks.csv"),
    ],
)
def test_a_folder_with_somebodys_own_file_is_refused(run, tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    status, _, err = run(*command.split(), "--out", tmp_path / "new/..")
    assert (status, f"{name}: was not made by anyview" in err) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
