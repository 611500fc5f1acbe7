"""Threads and forked processes that call the public functions at once get what they would get in turn."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rooms
from skimage import data

import anyview
from anyview import threads
from anyview.action.data.figures import draw_clip
from anyview.action.people.sightings import track_people
from anyview.media.video import stream_frames, write_video

FRAMES = [data.camera()[100 + 3 * index :, 150 + 5 * index :][:160, :160] for index in range(3)]


def tracked(_):
    frames = track_people(stream_frames(draw_clip("wave", "front", 0), None, 12))
    return np.concatenate([frame.people for frame in frames]).tobytes()


def decoded(out):
    write_video(Path(f"{out}.mp4"), np.stack(FRAMES)[..., None].repeat(3, 3), 12)
    return [frame.read().tobytes() for frame in stream_frames(f"{out}.mp4", 32)]


CALLS = {
    "match": lambda _: anyview.match(FRAMES[0], np.rot90(FRAMES[1]), effort="thorough").points1.tolist(),
    "extract": lambda _: anyview.extract(FRAMES[0]).descriptors.tolist(),
    "align": lambda _: anyview.align(FRAMES[0], FRAMES[1]).matrix.tolist(),
    "stack": lambda out: anyview.stack(FRAMES, out, combine="mean").error,
    "mosaic": lambda out: anyview.mosaic(FRAMES, f"{out}.png").error,
    "reconstruct": lambda out: anyview.reconstruct("room", out, max_keypoints=500, workers=2).models,
    "track": tracked,
    "video": decoded,
}


def call(name, out):
    return CALLS[name](out)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_the_same_in_threads_and_forks(name, tmp_path, monkeypatch, request):
    if name == "track":
        request.getfixturevalue("with_people_models")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    Path("room").mkdir()
    for index in range(3):
        rooms.view(index).save(f"room/{index}.png")
    alone = call(name, "alone")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(call, [name] * 3, "abc")) == [alone] * 3
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.starmap_async(call, [(name, "d"), (name, "e")]).get(120) == [alone] * 2


def test_nested_work_ends_in_order_and_passes_on_its_errors(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)

    def tree(depth):
        return threads.in_parallel(lambda branch: (branch, tree(depth - 1)), range(3)) if depth else None

    assert tree(4) == [(branch, tree(3)) for branch in range(3)]
    with pytest.raises(ZeroDivisionError):
        threads.for_both(lambda side: threads.for_both(lambda inner: 1 / (side + inner)))


def test_onnx_runtimes_usage_reports_are_off_before_it_is_imported():
    script = """
import os, sys
def report(event, values):
    if event == "import" and values[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(report)
import anyview
anyview.extract
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert (
        subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True).stdout == b"1\n"
    )
