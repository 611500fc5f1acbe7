from dataclasses import replace

import flights
import h5py
import numpy as np
import pycolmap
from flights import flight, save_photos
from overlays import caption
from PIL import Image, ImageOps
from rooms import rotation, rotation_error, view
from skimage import data

import anyview
from anyview.reconstruction.sfm import solve


def test_neither_an_overlay_nor_a_mirror_links_photos(tmp_path):
    pictures = {"a": view(0), "b": view(1), "mirrored": ImageOps.mirror(view(0))}
    pictures |= {
        name: Image.fromarray(getattr(data, name)()).resize((400, 300)) for name in ("camera", "rocket")
    }
    (tmp_path / "photos").mkdir()
    for name, picture in pictures.items():
        Image.fromarray(caption(np.array(picture.convert("L")))).save(tmp_path / f"photos/{name}.png")
    assert anyview.collect(tmp_path / "photos", tmp_path / "run", workers=2).groups == [["a.png", "b.png"]]


def test_a_photo_that_false_links_have_misplaced_is_registered_again(cached, monkeypatch):
    """The mapper is made to put one photo elsewhere, as a symmetric sheet of marks does."""
    map_incrementally, calls = solve.map_incrementally, []

    def misplacing(job, cameras, pairs, initial):
        (model,) = map_incrementally(job, cameras, pairs, initial)
        calls.append(initial and sorted(initial.poses))
        turn = pycolmap.Rigid3d(pycolmap.Rotation3d(np.array([0, 0, 3.0])), np.zeros(3))
        return [model if initial else replace(model, poses=model.poses | {4: turn * model.poses[4]})]

    monkeypatch.setattr(solve, "map_incrementally", misplacing)
    result = anyview.reconstruct(*cached, workers=2)
    assert (calls, len(result.models[0]), result.false_links) == ([None, [0, 1, 2, 3]], 5, ())
    assert (
        rotation_error(
            pycolmap.Reconstruction(result.folder / "sparse/0"), lambda name: rotation(int(name[0]))
        )
        < 1
    )


def test_ground_that_repeats_is_unfolded_by_gps(tmp_path, monkeypatch):
    """The ground is the same every 77 m, so the ends of the flight match as well as neighbours do."""
    colours = flights.colours
    monkeypatch.setattr(flights, "colours", lambda xyz: colours(np.dstack([xyz[..., 0] % 77, xyz[..., 1:]])))
    cameras = flight((-6, 6), range(0, 111, 11))
    photos = save_photos(tmp_path / "photos", cameras, building=None)
    result = anyview.reconstruct(photos, tmp_path / "run", pairs="all", workers=2, max_keypoints=500)
    assert (len(result.models[0]), result.gps_rms < 0.1) == (22, True)
    assert [warning[:41] for warning in result.warnings] == ["links between photos that GPS puts far ap"]


def test_a_link_through_a_repeated_mark_is_named_and_dropped(tmp_path):
    """The two ends of a flight share nothing but a poster, which is turned in one of them."""
    cameras = flight((-6, 6), (-30, -18, -6, 6, 18, 30))
    photos = save_photos(tmp_path / "photos", cameras, building=None)
    for name, turns in (("000.jpg", 0), ("005.jpg", 1)):
        with Image.open(photos / name) as picture:
            picture.paste(
                Image.fromarray(np.rot90(data.astronaut(), turns)).resize((170, 170)), (30 + 200 * turns, 90)
            )
            picture.save(photos / name, quality=95, exif=picture.getexif())
    result = anyview.reconstruct(photos, tmp_path / "run", pairs="all", workers=2, max_keypoints=600)
    assert (len(result.models[0]), result.false_links) == (12, (("000.jpg", "005.jpg"),))
    with pycolmap.Database.open(tmp_path / "run/database.db") as database:
        assert (database.exists_matches(1, 2), database.exists_matches(1, 6)) == (True, False)
    for _ in range(2):  # `collect` writes hloc's files again, beside the model that it keeps
        listed = (tmp_path / "run/pairs.txt").read_text().splitlines()
        assert ("000.jpg 001.jpg" in listed, "000.jpg 005.jpg" in listed) == (True, False)
        with h5py.File(tmp_path / "run/matches.h5") as matches:
            assert ("000.jpg/001.jpg" in matches, "000.jpg/005.jpg" in matches) == (True, False)
        anyview.collect(photos, tmp_path / "run", pairs="all", workers=2, max_keypoints=600)
