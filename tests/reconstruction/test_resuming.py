import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from results import contents
from rooms import view

import anyview
from anyview.matching.network.modules import save_model

KILL_AT = """
import os, signal, sys, anyview
def kill(progress):
    if progress.stage == sys.argv[3] and progress.done >= 2:
        os.killpg(0, signal.SIGKILL)
anyview.reconstruct(sys.argv[1], sys.argv[2], workers=2, reproducible=True, progress=kill)
"""
LIMIT_FILES = """
import resource, sys
from anyview.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, [int(sys.argv.pop())] * 2)
main()
"""


def python(*arguments):
    command = [sys.executable, "-c", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=300)


def work(photos, out, **options):
    """How many photos a run described, and how many pairs it matched."""
    files, reports = set(out.glob("cache/features/*/*")), []
    anyview.collect(photos, out, workers=2, progress=reports.append, **options)
    matched = max((report.total for report in reports if report.stage == "matches"), default=0)
    return len(set(out.glob("cache/features/*/*")) - files), matched


def test_a_kill_in_each_stage_changes_nothing(room, built, tmp_path):
    for stage in ("features", "matches", "mapping", "refining"):
        assert python(KILL_AT, room, tmp_path, stage).returncode == -signal.SIGKILL
    (tmp_path / "cache/.partial-half-written").write_text("")
    anyview.reconstruct(room, tmp_path, workers=2, reproducible=True)
    assert contents(tmp_path) == contents(built.folder)
    assert not list(tmp_path.rglob(".partial-*"))


@pytest.mark.parametrize("file", ["features.h5", "cache"])
def test_a_full_disk_is_one_line_and_keeps_the_old_results(file, copies, built):
    photos, out = copies
    view(5).save(photos / "5.png")
    limit = (out / file).stat().st_size if file == "features.h5" else 20_000
    failed = python(LIMIT_FILES, "reconstruct", photos, "--out", out, "--workers", 1, limit)
    assert failed.returncode == 2
    assert "Traceback" not in failed.stderr
    assert file in failed.stderr.splitlines()[-1]
    assert contents(out) == contents(built.folder)
    assert [len(names) for names in anyview.reconstruct(photos, out, workers=2).models] == [6]


def test_added_and_changed_photos_cost_only_their_own_work(cached):
    photos, out = cached
    assert work(photos, out) == (0, 0)
    view(5).save(photos / "5.png")
    assert work(photos, out) == (1, 5)
    before = (photos / "2.png").stat()
    view(2).rotate(180).save(photos / "2.png")
    os.utime(photos / "2.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert work(photos, out) == (1, 5)


def test_changed_settings_and_weights_reuse_nothing_stale(cached, tmp_path):
    assert work(*cached, seed=1) == (0, 10)
    assert work(*cached, max_keypoints=300) == (5, 10)
    network = anyview.load_model()
    for _ in range(2):  # the same file name, with other weights
        with torch.no_grad():
            next(network.parameters()).mul_(1.01)
        save_model(network, tmp_path / "model")
        assert work(*cached, model=tmp_path / "model") == (5, 10)


@pytest.mark.parametrize("damaged", ["cache/features/*/*", "cache/links.sqlite", None])
def test_a_damaged_or_deleted_cache_is_made_again(damaged, copies, built):
    photos, out = copies
    if damaged:
        next(out.glob(damaged)).write_bytes(b"PK" * 500)
    else:
        shutil.rmtree(out / "cache")
    anyview.reconstruct(photos, out, workers=2, reproducible=True)
    assert contents(out) == contents(built.folder)


def test_a_second_run_on_one_folder_is_refused(copies, built, run):
    photos, out = copies
    second_runs = []
    anyview.collect(
        *copies,
        workers=2,
        progress=lambda _: second_runs or second_runs.append(run("collect", photos, "--out", out)),
    )
    assert {(status, "another run is using" in err) for status, _, err in second_runs} == {(2, True)}
    assert contents(out) == contents(built.folder)


def test_progress_counts_up_and_estimates_the_time_left(room, tmp_path):
    reports = []
    anyview.collect(room, tmp_path, workers=2, progress=reports.append)
    features = [report for report in reports if report.stage == "features"]
    assert [report.done for report in features] == list(range(6))
    assert features[0].seconds_left is None
    assert features[1].seconds_left > features[-1].seconds_left == 0
    assert str(reports[-1]) == "step 2 of 2, matches: 10 of 10"
    assert (
        str(anyview.Progress("mapping", 3, 9, 61.2, 3, 4, 2))
        == "step 3 of 4, mapping (pass 2): 3 of 9, 0:01:01 left in this stage"
    )
