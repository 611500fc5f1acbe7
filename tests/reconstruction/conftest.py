import shutil

import pytest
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


@pytest.fixture
def copies(room, built, tmp_path):
    """The room's photos and their results, to change."""
    return shutil.copytree(room, tmp_path / "photos"), shutil.copytree(built.folder, tmp_path / "out")


@pytest.fixture
def cached(room, built, tmp_path):
    """The room's photos, to change, and a folder of results that holds only their cache."""
    shutil.copytree(built.folder / "cache", tmp_path / "out/cache")
    return shutil.copytree(room, tmp_path / "photos"), tmp_path / "out"
