from pathlib import Path

import pytest
import torch

import anyview
from anyview import weights
from anyview.matching.network.modules import save_model
from anyview.media.tensors import write_tensors
from anyview.nn import GIFT


def test_a_saved_model_comes_back_whole(tmp_path):
    model = GIFT()
    save_model(model, tmp_path / "a.safetensors")
    torch.testing.assert_close(
        anyview.load_model(tmp_path / "a.safetensors").state_dict(), model.state_dict()
    )


def test_the_shipped_weights_are_small():
    assert Path(weights.__file__).with_name("gift-polar.safetensors").stat().st_size < 5_000_000


@pytest.mark.parametrize(
    ("kind", "version", "cause"),
    [
        ("anyview-descriptor", 2, "newer anyview"),
        ("other", 1, "not an anyview-descriptor"),
        ("anyview-descriptor", 1, "do not fit"),
    ],
)
def test_other_safetensors_are_refused(tmp_path, kind, version, cause):
    write_tensors(tmp_path / "a.safetensors", kind, version, {"x": torch.ones(1)})
    with pytest.raises(anyview.AnyviewError, match=cause):
        anyview.load_model(tmp_path / "a.safetensors")


def test_pickles_are_refused(tmp_path):
    torch.save(GIFT().state_dict(), tmp_path / "a.pt")
    with pytest.raises(anyview.AnyviewError, match="not a readable safetensors"):
        anyview.load_model(tmp_path / "a.pt")
