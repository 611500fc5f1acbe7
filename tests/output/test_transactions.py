"""The rules by which a run replaces, keeps and removes files."""

import errno
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from anyview import AnyviewError
from anyview.output import growing_file, output, read_record, undo_interrupted_commit, without_results


def write(folder, files, basis=None, job="test", sources=()):
    with output(folder, [], job=job) as out:
        out.basis, out.sources = basis, sources
        for name, text in files.items():
            out.stage(name).write_text(text)


def contents(folder):
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_text() for name in names if ".anyview" not in name}


def test_a_failed_run_leaves_the_earlier_result_and_makes_no_folder(tmp_path):
    write(tmp_path / "old", {"a": "1", "sub/b": "1"})
    for folder in (tmp_path / "old", tmp_path / "new/deep"):
        with pytest.raises(ZeroDivisionError), output(folder, [], job="test") as out:
            out.stage("a").write_text("2")
            raise ZeroDivisionError
    assert contents(tmp_path) == {"old/a": "1", "old/sub/b": "1"}
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert [path.name for path in (tmp_path / "old/.anyview").iterdir()] == ["folder.json"]


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda folder: (folder / "a").write_text("mine"), "was not made by anyview"),
        (lambda folder: (write(folder, {"a": "ours"}), (folder / "a").write_text("mine")), "has changed"),
        (lambda folder: write(folder, {"a": "mine"}, job="other"), "another job"),
    ],
)
def test_only_our_own_unchanged_files_are_replaced(tmp_path, prepare, cause):
    prepare(tmp_path)
    with pytest.raises(AnyviewError, match=cause):
        write(tmp_path, {"a": "new", "b": "new"})
    assert contents(tmp_path) == {"a": "mine"}


def test_what_is_not_made_again_is_kept_unless_it_would_be_stale(tmp_path):
    write(tmp_path, {"frames": "1", "median": "1"}, basis="x")
    write(tmp_path, {"frames": "2", "mean": "2"}, basis="x")
    with pytest.raises(AnyviewError, match=r"median: .* stale"):
        write(tmp_path, {"frames": "3", "mean": "3"}, basis="y")
    assert contents(tmp_path) == {"frames": "2", "mean": "2", "median": "1"}
    (tmp_path / "median").unlink()
    write(tmp_path, {"frames": "3", "mean": "3"}, basis="y")
    assert contents(tmp_path) == {"frames": "3", "mean": "3"}


def test_a_numbered_set_may_shrink_around_a_users_file(tmp_path):
    write(tmp_path, {"sparse/0/a": "1", "sparse/1/a": "1", "sparse/2/a": "1"})
    (tmp_path / "sparse/2/notes").write_text("mine")
    with output(tmp_path, [], job="test") as out:
        out.supersede("sparse/*")
        out.stage("sparse/0/a").write_text("2")
    assert contents(tmp_path) == {"sparse/0/a": "2", "sparse/2/notes": "mine"}
    assert not (tmp_path / "sparse/1").exists()


def test_a_run_without_an_answer_never_replaces_one_with_an_answer(tmp_path):
    def fail(text):
        with output(tmp_path, [], job="test") as out:
            out.stage("report").write_text(text)
            out.stage("why").write_text(text)
            return out.fail()

    assert not fail("first")
    assert not fail("second")
    assert contents(tmp_path) == {"report": "second", "why": "second"}
    write(tmp_path, {"report": "good"})
    assert fail("third")
    assert contents(tmp_path) == {"report": "good"}


def test_a_second_run_on_a_folder_is_refused(tmp_path):
    with output(tmp_path, [], job="test"), pytest.raises(AnyviewError, match="another run"):
        write(tmp_path, {"a": "1"})


def test_parallel_runs_write_their_own_files_into_one_folder(tmp_path):
    def run(number):
        with output(None, [], job="test") as out:
            out.named(tmp_path / f"new/{number}").write_text(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(100)))
    assert contents(tmp_path / "new") == {str(number): str(number) for number in range(100)}


def test_a_named_file_is_replaced_but_never_an_input(tmp_path):
    for name in ("input", "result"):
        (tmp_path / name).write_text("old")
    (tmp_path / "link").symlink_to("input")
    for name in ("input", "link", "missing/../input"):
        with (
            pytest.raises(AnyviewError, match="inputs"),
            output(None, [tmp_path / "input"], job="test") as out,
        ):
            out.named(tmp_path / name)
    with output(None, [tmp_path / "input"], job="test") as out:
        out.named(tmp_path / "result").write_text("new")
    assert contents(tmp_path) == {"input": "old", "link": "old", "result": "new"}
    assert not (tmp_path / ".anyview").exists()


def test_an_illustration_steps_aside_for_a_users_file(tmp_path):
    (tmp_path / "slide-overlay.jpg").write_text("mine")
    for text in ("first", "second"):
        with output(None, [], job="test") as out:
            shown, staged = out.beside(tmp_path / "slide.png", "overlay")
            staged.write_text(text)
    assert shown.name == "slide-overlay-2.jpg"
    assert contents(tmp_path) == {"slide-overlay.jpg": "mine", "slide-overlay-2.jpg": "second"}


def test_a_gis_overviews_go_only_when_their_raster_changes(tmp_path):
    write(tmp_path, {"a.tif": "1"})
    (tmp_path / "a.tif.ovr").write_text("overviews")
    write(tmp_path, {"a.tif": "1"})
    assert contents(tmp_path) == {"a.tif": "1", "a.tif.ovr": "overviews"}
    write(tmp_path, {"a.tif": "2"})
    assert contents(tmp_path) == {"a.tif": "2"}


def test_a_listing_passes_over_results_made_from_that_folder(tmp_path):
    (tmp_path / "tile").write_text("mine")
    write(tmp_path / "out", {"a": "1", "edited": "1"}, sources=[tmp_path / "tile"])
    (tmp_path / "out/edited").write_text("mine")
    tile, result, edited = tmp_path / "tile", tmp_path / "out/a", tmp_path / "out/edited"
    assert without_results([tile, result, edited], tmp_path) == [tile, edited]
    assert without_results([result, edited], tmp_path / "out") == [result, edited]


KILLED = """
import os, pathlib, sys
from anyview.output import output

folder, left, rename = pathlib.Path(sys.argv[1]), int(sys.argv[2]), os.replace

def dying(*arguments):
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), int(sys.argv[3]))
    rename(*arguments)

os.replace = dying
with output(folder, [], job="test") as out:
    out.supersede("gone")
    for name in ("a", "new/b", "z"):
        out.stage(name).write_text("2")
"""
OLD = {"a": "1", "gone": "1", "z": "1"}


@pytest.mark.parametrize("renames", range(5))
def test_a_kill_in_mid_commit_is_undone(tmp_path, renames):
    write(tmp_path, OLD)
    done = subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(renames), str(int(signal.SIGKILL))])
    assert done.returncode == -signal.SIGKILL
    undo_interrupted_commit(tmp_path)
    assert contents(tmp_path) == OLD
    write(tmp_path, OLD)


def test_sigterm_waits_for_the_commit(tmp_path):
    write(tmp_path, OLD)
    done = subprocess.run([sys.executable, "-c", KILLED, tmp_path, "2", str(int(signal.SIGTERM))])
    assert done.returncode == -signal.SIGTERM
    assert contents(tmp_path) == {"a": "2", "new/b": "2", "z": "2"}


def test_a_disk_without_links_is_rolled_back_too(tmp_path, monkeypatch):
    write(tmp_path, OLD)
    rename = os.replace

    def refuse(*_):
        raise OSError(1, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "replace", lambda a, b: refuse() if str(a).endswith("new/z") else rename(a, b))
    with pytest.raises(AnyviewError, match="cannot be written"):
        write(tmp_path, dict.fromkeys(OLD, "2"))
    assert contents(tmp_path) == OLD


def test_a_stored_list_cannot_name_files_outside_its_folder(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "run/stack.json").write_text(
        '{"format": "anyview-stack", "version": 1, "files": ["../mine"]}'
    )
    with output(tmp_path / "run", [], job="stack") as out:
        assert out.earlier_files() == ["stack.json"]


def test_a_growing_file_holds_each_row_at_once(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text("earlier\n")
    with pytest.raises(ZeroDivisionError), growing_file(path, [], b"a,b\n", continues=False):
        raise ZeroDivisionError
    with pytest.raises(AnyviewError, match="another table"), growing_file(path, [], b"a,b\n", continues=True):
        pass
    assert path.read_text() == "earlier\n"
    for continues, expected in ((False, "a,b\n1,2\n"), (True, "a,b\n1,2\n1,2\n")):
        with growing_file(path, [], b"a,b\n", continues=continues) as add:
            add(b"1,2\n")
            assert path.read_text() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[" * 200_000, "nested too deeply"),
        ('{"format": "anyview-x", "vers', "damaged"),
        ("[]", "not an anyview-x file"),
        ('{"format": "anyview-x", "version": "1"}', "no format version"),
        ('{"format": "anyview-x", "version": 2}', "newer anyview"),
    ],
    ids=lambda value: value[:20],
)
def test_a_record_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    (path := Path(tmp_path, "x.json")).write_text(content)
    with pytest.raises(AnyviewError, match=cause):
        read_record(path, "anyview-x", 1)


def write_series(path, length, text):
    with output(None, [], job="test") as out:
        for staged in out.numbered_illustrations(path, length):
            staged.write_text(text)


def test_a_numbered_series_may_be_longer_than_the_limit_on_open_files(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 20, limits[1]))
    try:
        write_series(tmp_path / "seen.mp4", 60, "first")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    write_series(tmp_path / "seen.mp4", 2, "second")
    assert contents(tmp_path) == {f"seen-{n}.mp4": "second" if n <= 2 else "first" for n in range(1, 61)}
    assert without_results(list(tmp_path.glob("*.mp4")), tmp_path) == []

    (tmp_path / "seen-3.mp4").write_text("mine")
    with pytest.raises(AnyviewError, match=r"seen-3\.mp4: has changed"):
        write_series(tmp_path / "seen.mp4", 3, "third")
    assert (tmp_path / "seen-1.mp4").read_text() == "second"


def test_an_undo_that_is_itself_interrupted_loses_no_file(tmp_path, monkeypatch):
    earlier = {"a": "same", "b": "old", "c": "old"}
    write(tmp_path, earlier)
    replace, moves_of_b = Path.replace, []

    def failing_replace(source, target):
        if target.name == "b":
            moves_of_b.append(source)
        if target.name == "c" or len(moves_of_b) > 1:  # the swap stops at c, and its undo at b
            raise OSError(errno.EIO, "Input/output error")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing_replace)
        with pytest.raises(AnyviewError, match="Input/output error"):
            write(tmp_path, {"a": "same", "b": "new", "c": "new"})
    undo_interrupted_commit(tmp_path)
    assert contents(tmp_path) == earlier
