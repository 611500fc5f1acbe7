"""What a second run does to the results of the first."""

import errno
import shutil

import numpy as np
import pycolmap
import pytest
from PIL import Image
from rooms import centre, view
from skimage import data

import anyview
from anyview.errors import WriteError
from anyview.media.video import write_video
from anyview.reconstruction import models

QUICK = {"workers": 2, "reproducible": True}


def results(folder, pattern="*"):
    files = (path for path in folder.rglob(pattern) if path.is_file())
    return {path: path.read_bytes() for path in files if path.relative_to(folder).parts[0] != "cache"}


def model_files(folder):
    return results(folder, "*.bin") | results(folder, "*.ply") | results(folder, "*.las")


def no_work(progress):
    assert progress.stage == "checking", "the refusal came late"


@pytest.fixture(scope="module")
def finished_survey(room, built, tmp_path_factory):
    """The room on the map by control points, with undistorted/."""
    folder = tmp_path_factory.mktemp("survey")
    model = pycolmap.Reconstruction(built.folder / "sparse/0")
    images = sorted(model.images.values(), key=lambda image: image.name)
    centres = np.array([image.projection_center() for image in images])
    to_room = pycolmap.estimate_sim3d(centres, np.array([centre(index) for index in range(5)]))
    lines = ["EPSG:32633"]
    points = [point for _, point in sorted(model.points3D.items()) if point.track.length() == 5]
    for number, point in enumerate(points[:: len(points) // 6]):
        x, y, z = to_room * point.xyz
        for image in images:
            u, v = image.project_point(point.xyz) - 0.5
            lines.append(f"{500_000 + x} {5_200_000 + z} {400 - y} {u} {v} {image.name} p{number}")
    (folder / "gcp.txt").write_text("\n".join(lines))
    shutil.copytree(room, folder / "photos")
    shutil.copytree(built.folder, folder / "out")
    result = anyview.reconstruct(
        folder / "photos", folder / "out", gcp=folder / "gcp.txt", undistort=True, **QUICK
    )
    assert result.crs == "EPSG:32633"
    return folder


@pytest.fixture
def survey(finished_survey, tmp_path):
    folder = shutil.copytree(finished_survey, tmp_path / "survey")
    return folder / "photos", folder / "out", folder / "gcp.txt"


@pytest.fixture
def strangers(tmp_path):
    (tmp_path / "strangers").mkdir()
    for name in ("camera", "coins"):
        Image.fromarray(getattr(data, name)()).save(tmp_path / f"strangers/{name}.png")
    return tmp_path / "strangers"


def test_a_run_that_finds_no_model_changes_nothing(copies, strangers, run):
    _, out = copies
    before = results(out)
    status, printed, err = run("reconstruct", strangers, "--out", out, "--workers", 2)
    assert (status, "report.html" in printed, "earlier result is kept" in err) == (1, False, True)
    assert results(out) == before


def test_a_collect_that_finds_no_overlap_changes_nothing(cached, strangers, run):
    anyview.collect(*cached, workers=2)
    before = results(cached[1])
    assert run("collect", strangers, "--out", cached[1], "--workers", 2)[0] == 1
    assert results(cached[1]) == before


def test_a_failed_runs_files_block_nothing(cached, strangers):
    photos, out = cached
    assert anyview.reconstruct(strangers, out, **QUICK).is_saved
    assert anyview.collect(photos, out, workers=2).groups
    assert not (out / "database.db").exists()


def test_results_of_flags_that_are_left_out_are_kept_while_they_hold(survey):
    photos, out, _ = survey
    before = model_files(out) | results(out / "undistorted")
    result = anyview.reconstruct(photos, out, workers=2)
    assert (result.crs, bool(result.control_points)) == ("EPSG:32633", True)
    assert anyview.collect(photos, out, pairs="sequential", workers=2).models == []
    assert '"pointCount"' in (out / "report.html").read_text()
    assert model_files(out) | results(out / "undistorted") == before


def test_results_that_would_be_stale_refuse_the_run_before_its_work(survey):
    photos, out, gcp = survey
    before = results(out)
    with pytest.raises(WriteError, match=r"stale.*anyview reconstruct"):
        anyview.collect(photos, out, max_keypoints=500, workers=2, progress=no_work)
    view(5).save(photos / "5.png")
    for options, advice in [
        ({"gcp": gcp}, "pass --undistort again"),
        ({"undistort": True}, "pass --gcp again"),
    ]:
        with pytest.raises(WriteError, match=f"stale.*{advice}"):
            anyview.reconstruct(photos, out, progress=no_work, **QUICK, **options)
    with pytest.raises(WriteError, match=r"stale.*anyview reconstruct"):
        anyview.collect(photos, out, workers=2, progress=no_work)
    assert results(out) == before

    (photos / "0.png").unlink()
    gcp.write_text("\n".join(line for line in gcp.read_text().splitlines() if "0.png" not in line))
    anyview.reconstruct(photos, out, gcp=gcp, undistort=True, **QUICK)
    assert sorted(path.name for path in (out / "undistorted/images").iterdir()) == [
        f"{n}.png" for n in range(1, 6)
    ]
    assert (out / "undistorted/stereo/depth_maps").is_dir()


def test_undistorting_later_keeps_the_model_and_is_no_input(copies):
    photos, _ = copies
    out = copies[1].rename(photos / "run")
    before = model_files(out)
    for _ in range(2):
        assert len(anyview.reconstruct(photos, out, undistort=True, workers=2).pairs) == 10
    assert model_files(out).items() > before.items()
    assert pycolmap.Reconstruction(out / "undistorted/sparse").num_reg_images() == 5
    shutil.copytree(out / "cache", photos / "other/cache")
    assert len(anyview.collect(photos, photos / "other", workers=2).pairs) == 10
    with pytest.raises(anyview.AnyviewError, match="is part of the result"):
        anyview.reconstruct(out / "undistorted/images", out, undistort=True, workers=2)


def test_opening_the_database_blocks_no_run_but_editing_it_does(copies):
    photos, out = copies
    view(5).save(photos / "5.png")
    with (
        pycolmap.Database.open(out / "database.db"),
        pytest.raises(WriteError, match="open in another program"),
    ):
        anyview.reconstruct(photos, out, **QUICK)
    assert len(anyview.reconstruct(photos, out, **QUICK).models[0]) == 6
    with pycolmap.Database.open(out / "database.db") as database:
        database.clear_matches()
    (photos / "5.png").unlink()
    with pytest.raises(WriteError, match=r"database\.db: has changed"):
        anyview.reconstruct(photos, out, progress=no_work, **QUICK)


@pytest.mark.parametrize(
    ("error", "is_the_disks", "words"),
    [
        (RuntimeError("Check failed: summary.IsSolutionUsable()"), False, "the solver failed"),
        (ValueError("Check failed: src.size() == tgt.size()"), False, "the solver failed"),
        (RuntimeError("SQLite error: database or disk is full"), True, "cannot be written"),
        (OSError(errno.ENOSPC, "No space left on device"), True, "cannot be written"),
    ],
)
def test_the_solvers_errors_are_told_from_the_disks(copies, monkeypatch, error, is_the_disks, words):
    def fail(*_):
        raise error

    monkeypatch.setattr(models, "reconstruct_group", fail)
    before = results(copies[1])
    with pytest.raises(anyview.AnyviewError, match=words) as caught:
        anyview.reconstruct(*copies, single_camera=True, **QUICK)
    assert isinstance(caught.value, WriteError) == is_the_disks
    assert results(copies[1]) == before


def test_frames_outlast_a_bad_video_and_give_way_to_a_good_one(photo, tmp_path):
    def pan(name, count):
        write_video(
            tmp_path / name, np.array([photo[:240, 8 * step : 320 + 8 * step] for step in range(count)]), 25
        )
        return tmp_path / name

    out, options = tmp_path / "out", {"workers": 2, "max_keypoints": 300}
    (frames,) = anyview.collect(pan("long.mp4", 20), out, **options).groups
    before = results(out)
    (tmp_path / "long.srt").write_text("1\n")
    for video in (tmp_path / "long.srt", pan("still.mp4", 1)):
        with pytest.raises(anyview.AnyviewError):
            anyview.collect(video, out, **options)
    assert results(out) == before
    for _ in range(2):
        assert anyview.collect(out / "frames", out, **options).groups == [frames]
    (fewer,) = anyview.collect(pan("short.mp4", 10), out, **options).groups
    assert sorted(path.name for path in out.glob("frames/*.jpg")) == fewer
    assert len(fewer) < len(frames)
