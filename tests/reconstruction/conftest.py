import shutil

import pytest
from flights import flight, save_photos
from rooms import view

import anyview


@pytest.fixture(scope="session")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    for index in range(5):
        view(index).save(folder / f"{index}.png")
    return folder


@pytest.fixture(scope="session")
def built(room, tmp_path_factory):
    """An uninterrupted reconstruction of the room. Not to be changed."""
    return anyview.reconstruct(room, tmp_path_factory.mktemp("built"), workers=2, reproducible=True)


@pytest.fixture(scope="session")
def flown(tmp_path_factory):
    """A folder with photos/ of a building from the air, at uneven exposures, and their model in run/."""
    folder, cameras = tmp_path_factory.mktemp("flown"), flight((-13, 0, 13), (-16, -4, 8))
    gains = [0.75, 1.25, 1, 1.2, 0.8, 1, 0.85, 1, 1.15]
    save_photos(
        folder / "photos", cameras, gains=gains, xmp='drone-dji:RtkStdLon="0.01" drone-dji:RtkStdLat="0.01"'
    )
    anyview.reconstruct(folder / "photos", folder / "run", workers=2, max_keypoints=800)
    return folder


@pytest.fixture
def flown_copy(flown, tmp_path):
    """That folder, to change."""
    return shutil.copytree(flown, tmp_path / "flown")


@pytest.fixture
def copies(room, built, tmp_path):
    """The room's photos and their results, to change."""
    return shutil.copytree(room, tmp_path / "photos"), shutil.copytree(built.folder, tmp_path / "out")


@pytest.fixture
def cached(room, built, tmp_path):
    """The room's photos, to change, and a folder of results that holds only their cache."""
    shutil.copytree(built.folder / "cache", tmp_path / "out/cache")
    return shutil.copytree(room, tmp_path / "photos"), tmp_path / "out"
