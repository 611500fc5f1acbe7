import pytest
import torch
from rooms import view

import anyview
from anyview.matching.network.modules import save_model


@pytest.fixture(scope="session")
def views():
    """Three views of one room and two of another, by name."""
    other = ("camera", "gravel", "immunohistochemistry")
    return {f"a{index}": view(index) for index in range(3)} | {
        f"b{index}": view(index, other) for index in range(2)
    }


@pytest.fixture
def other_weights(tmp_path):
    network = anyview.load_model()
    with torch.no_grad():
        next(network.parameters()).mul_(1.01)
    save_model(network, tmp_path / "other.safetensors")
    return tmp_path / "other.safetensors"
