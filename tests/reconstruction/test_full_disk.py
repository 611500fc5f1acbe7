"""COLMAP ignores some failed writes, and reports others by the same exception as a failed solver."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pycolmap
import pyproj
import pytest
from disks import files_of_at_most

from anyview.errors import WriteError
from anyview.reconstruction.colmap.database import write_database
from anyview.reconstruction.export.maps import write_maps
from anyview.reconstruction.export.model import write_model
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.sfm.cameras import new_camera
from anyview.reconstruction.sparse import NO_KEYPOINT, OBSERVATION, SparseModel

NAMES = ["a.jpg", "día/b.jpg", "c.jpg"]
CAMERAS = dict.fromkeys(range(3), new_camera("SIMPLE_RADIAL", 400, (400, 300)))
COLOURS = np.zeros((50, 3), np.uint8)


@pytest.fixture
def model():
    poses = {image: pycolmap.Rigid3d(pycolmap.Rotation3d(), [image, 0, 5]) for image in range(3)}
    rows = [(point, image, NO_KEYPOINT, (1, 2)) for image in range(3) for point in range(50)]
    return SparseModel(CAMERAS, poses, np.random.default_rng(0).random((50, 3)), np.array(rows, OBSERVATION))


@pytest.mark.parametrize(
    "name", ["rigs.bin", "cameras.bin", "frames.bin", "images.bin", "points3D.bin", "a.ply"]
)
def test_a_model_file_that_lacks_its_last_byte_is_noticed(name, model, tmp_path, monkeypatch):
    method = "export_PLY" if name == "a.ply" else "write_binary"
    write = getattr(pycolmap.Reconstruction, method)

    def write_short(reconstruction, path):
        write(reconstruction, path)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-1])

    write_model(model.to_colmap(NAMES), COLOURS, tmp_path, tmp_path / "a.ply")
    monkeypatch.setattr(pycolmap.Reconstruction, method, write_short)
    with pytest.raises(WriteError, match=f"{name}: cannot be written"):
        write_model(model.to_colmap(NAMES), COLOURS, tmp_path, tmp_path / "a.ply")


def test_a_model_that_does_not_fit_names_the_systems_cause(model, tmp_path):
    with pytest.raises(WriteError, match=r"images\.bin.*File too large"), files_of_at_most(1000):
        write_model(model.to_colmap(NAMES), COLOURS, tmp_path, tmp_path / "a.ply")


def test_a_point_cloud_whose_last_byte_does_not_fit_is_noticed(model, tmp_path):
    arguments = tmp_path, 0, model, COLOURS, NAMES, LocalFrame((15, 47, 0), pyproj.CRS(32633))
    write_maps(*arguments)
    size = (tmp_path / "points.las").stat().st_size
    with pytest.raises(OSError, match="File too large"), files_of_at_most(size - 1):
        write_maps(*arguments)


def job_of(names, num_keypoints):
    records = [SimpleNamespace(name=name) for name in names]
    return SimpleNamespace(images=records, keypoints=lambda image: np.ones((num_keypoints, 2)))


def test_a_database_is_whole_or_reported_wherever_the_disk_ends(tmp_path):
    """It is large enough that SQLite empties its log on the way, and again on closing."""
    job, cameras = job_of(map(str, range(45)), 20_000), dict.fromkeys(range(45), CAMERAS[0])
    path = tmp_path / "database.db"
    write_database(job, path, cameras, [], None)
    size = path.stat().st_size
    for limit in (0, 5000, 40_000, 200_000, size // 2, 3 * size // 4, size - 1):
        with pytest.raises(WriteError, match=r"database\.db: cannot be written"), files_of_at_most(limit):
            write_database(job, path, cameras, [], None)
    with files_of_at_most(size):
        write_database(job, path, cameras, [], None)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("select sum(rows) from keypoints").fetchone() == (45 * 20_000,)


def test_another_error_of_the_database_is_not_blamed_on_the_disk(tmp_path):
    with pytest.raises(RuntimeError, match="constraint"):
        write_database(job_of(["same.jpg"] * 3, 10), tmp_path / "database.db", CAMERAS, [], None)
