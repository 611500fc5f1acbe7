import numpy as np
import onnxruntime
import pytest
import torch
from skimage import data

import anyview
from anyview.matching.network.modules import save_model
from anyview.nn import build_descriptor


@pytest.mark.parametrize("architecture", ["gift-polar", "gift-1"])
def test_onnx_agrees_with_torch_at_any_size_and_count(architecture, run, tmp_path):
    torch.manual_seed(0)  # the head is random, and some draws magnify rounding
    model = "gift-polar"
    if architecture != model:
        network, model = (
            build_descriptor(architecture, scales=2, rotations=3, full_circle=True),
            tmp_path / "model",
        )
        network.extractor = anyview.load_model("gift-dense").extractor
        save_model(network, model)
    assert run("export", model, "--out", tmp_path / "a.onnx")[0] == 0
    assert b"site-packages" not in (tmp_path / "a.onnx").read_bytes()
    session, rng = onnxruntime.InferenceSession(tmp_path / "a.onnx"), np.random.default_rng(0)
    for picture, count in [(data.camera(), 700), (data.coins()[:51, :77], 1)]:
        values = picture / 255, rng.random((count, 2)) * picture.shape[::-1], rng.uniform(1, 9, count)
        inputs = {i.name: v.astype(np.float32) for i, v in zip(session.get_inputs(), values, strict=False)}
        image, *where = (torch.from_numpy(value)[None] for value in inputs.values())
        expected = anyview.load_model(model)(image[None], *where)[0].detach()
        np.testing.assert_allclose(session.run(["descriptors"], inputs)[0], expected, atol=1e-4, rtol=0)


def test_what_cannot_be_exported_says_why(run, tmp_path):
    save_model(build_descriptor("subspace-pool"), tmp_path / "model")
    for out, cause in [("a.onnx", "singular value"), ("model", "must end in .onnx")]:
        status, _, err = run("export", tmp_path / "model", "--out", tmp_path / out)
        assert status == 2
        assert cause in err
