"""What the registration jobs replace, keep and refuse in a user's folders."""

from pathlib import Path

import numpy as np
import pytest
from skimage import data

import anyview
from anyview.media.images import read_pixels, write_pixels


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def replace_by_strangers(*names):
    for name, scene in zip(names, (data.astronaut(), data.chelsea()), strict=False):
        write_pixels(Path(name), scene[60:240, 100:340])


def test_a_stack_that_fails_keeps_the_earlier_result(frames, run):
    anyview.stack("in", "out", combine="mean")
    before = contents("out")
    replace_by_strangers("in/1.png", "in/2.png")
    status, _, err = run("stack", "in", "--out", "out", "--combine", "mean", "--effort", "fast")
    assert (status, contents("out")) == (1, before)
    assert "earlier result is kept" in err


def test_a_first_stack_that_fails_does_not_block_the_next(frames):
    anyview.stack([frames[0], data.chelsea()[:180, :240]], "out", combine="mean", effort="fast")
    assert not Path("out/mean.tif").exists()
    anyview.stack("in", "out")
    assert sorted(path.name for path in Path("out/frames").iterdir()) == ["0.png", "1.png", "2.png"]


def test_another_combination_of_the_same_frames_keeps_the_first(frames):
    anyview.stack("in", "out", combine="median")
    median = Path("out/median.tif").read_bytes()
    anyview.stack("in", "out", combine="mean", reference="0.png")
    assert Path("out/median.tif").read_bytes() == median
    assert np.abs(read_pixels("out/mean.tif") - frames[0].astype(int)).mean() < 0.5


@pytest.mark.parametrize("change", ["content", "reference", "transform"])
def test_a_combination_that_would_be_stale_refuses_the_run_before_its_work(frames, change):
    anyview.stack("in", "out", combine="median")
    before, reports = contents("out"), []
    if change == "content":
        write_pixels(Path("in/2.png"), frames[2] // 2)
    settings = {"reference": {"reference": "1.png"}, "transform": {"transform": "affine"}}.get(change, {})
    with pytest.raises(anyview.AnyviewError, match=r"median\.tif: .* stale"):
        anyview.stack("in", "out", combine="mean", progress=reports.append, **settings)
    assert (contents("out"), reports) == (before, [])


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"damaged")])
def test_an_aligned_frame_outlives_its_original(frames, lose):
    anyview.stack("in", "out")
    before = contents("out")
    lose(Path("in/2.png"))
    with pytest.raises(anyview.AnyviewError, match=r"2\.png: .* stale"):
        anyview.stack("in", "out")
    assert contents("out") == before


@pytest.mark.parametrize("out", ["in", "in/stacked"])
def test_a_stack_among_its_frames_does_not_read_its_result(frames, out):
    anyview.stack("in", out, combine="mean")
    assert list(anyview.stack("in", out, combine="mean").matrices) == ["0.png", "1.png", "2.png"]


def test_a_second_run_on_a_folder_is_refused(frames):
    refusals = []

    def start_another(progress):
        if progress.done == 1 and not refusals:
            with pytest.raises(anyview.AnyviewError) as refusal:
                anyview.stack("in", "out", reference="2.png")
            refusals.append(str(refusal.value))

    anyview.stack("in", "out", progress=start_another)
    assert set(refusals) == {"out: another run is using this folder"}


def test_a_mosaic_among_its_tiles_reads_no_result_and_replaces_no_tile(frames):
    for name in ("0.tif", "0.tif", "other.png"):
        assert list(anyview.mosaic("in", f"in/{name}").matrices) == ["0.png", "1.png", "2.png"]
    with pytest.raises(anyview.AnyviewError, match="is one of the inputs"):
        anyview.mosaic("in", "in/0.png")
    np.testing.assert_array_equal(read_pixels("in/0.png"), frames[0])


@pytest.mark.parametrize(
    "command", [["mosaic", "in"], ["align", "in/1.png", "in/0.png", "--save", "out/a.json"]]
)
def test_images_that_do_not_fit_leave_the_earlier_files(frames, run, command):
    assert run(*command, "--out", "out/a.png")[0] == 0
    before = contents("out")
    replace_by_strangers("in/1.png", "in/2.png")
    assert run(*command, "--out", "out/a.png", "--effort", "fast")[0] == 1
    assert contents("out") == before


@pytest.mark.parametrize(
    ("command", "role"), [(["mosaic", "in"], "layout"), (["align", "in/1.png", "in/0.png"], "overlay")]
)
def test_an_illustration_never_replaces_a_users_file(frames, run, command, role):
    Path(f"a-{role}.jpg").write_text("mine")
    status, out, _ = run(*command, "--out", "a.png")
    assert (status, Path(f"a-{role}.jpg").read_text()) == (0, "mine")
    assert f"a-{role}-2.jpg" in out
    assert read_pixels(f"a-{role}-2.jpg").shape[:2] == read_pixels("a.png").shape[:2]


def test_the_file_of_an_opened_image_is_an_input(frames):
    images, before = [anyview.open_image(f"in/{number}.png") for number in range(2)], contents("in")
    with pytest.raises(anyview.AnyviewError, match="is one of the inputs"):
        anyview.mosaic(images, "in/0.png")
    with pytest.raises(anyview.AnyviewError, match="is one of the inputs"):
        anyview.align(*images).warp_file(images[0], "in/0.png")
    assert contents("in") == before


def test_an_array_is_saved_only_as_an_image(frames):
    with pytest.raises(anyview.AnyviewError, match="expected an Image, not ndarray"):
        anyview.save_image("a.tif", frames[0])


def test_a_warp_that_fails_keeps_the_earlier_file(frames, photo):
    fit = anyview.align("in/1.png", "in/0.png")
    fit.warp_file("in/1.png", "out/a.tif")
    before = contents("out")
    write_pixels(Path("larger.png"), photo)
    with pytest.raises(
        anyview.AnyviewError, match="is 600x400, but the alignment is for a picture of 240x180"
    ):
        fit.warp_file("larger.png", "out/a.tif")
    assert contents("out") == before
