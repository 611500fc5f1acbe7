import os
import sys
from unittest import mock

import pytest
from skimage import data

from anyview.action.people.weights import people_models
from anyview.cli import main
from anyview.errors import SetupError


@pytest.fixture(autouse=True)
def own_environment():
    """Dask's LocalCluster leaves OMP_NUM_THREADS=1 behind, which changes how later subprocesses round."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def photo():
    """(400, 600, 3) uint8."""
    return data.coffee()


@pytest.fixture(scope="session")
def with_people_models():
    """Offline, the tests that follow people are skipped. In CI they fail."""
    try:
        people_models()
    except SetupError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture
def run(monkeypatch, capfd):
    """Run the command line in this process: (exit status, standard output, standard error)."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["anyview", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run
