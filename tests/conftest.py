import sys

import pytest
from skimage import data

from anyview.cli import main


@pytest.fixture(scope="session")
def photo():
    """(400, 600, 3) uint8."""
    return data.coffee()


@pytest.fixture
def run(monkeypatch, capfd):
    """Run the command line in this process: (exit status, standard output, standard error)."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["anyview", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run
