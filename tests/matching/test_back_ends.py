"""ONNX Runtime and torch compute the same descriptors, from the same patches."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import anyview
from anyview.matching.network.model_files import read_weights
from anyview.matching.network.modules import save_model, weights_of
from anyview.matching.network.on_onnx import OnnxNetwork
from anyview.matching.network.on_torch import TorchNetwork
from anyview.matching.sampling.pyramid import Pyramid
from anyview.matching.tentative import correlation
from anyview.nn.descriptors import correlation as trained_correlation
from anyview.weights import FOLDER


@pytest.fixture(scope="module")
def own_weights():
    """Other weights than the shipped ones, with a channel that training has switched off."""
    torch.manual_seed(0)
    module = anyview.load_model().requires_grad_(False)
    for parameter in module.parameters():
        parameter *= 1 + 0.2 * torch.randn_like(parameter)
    module.trunk[1][0].weight[3] = 0
    return module


@pytest.mark.parametrize("model", ["gift-polar", "gift-polar-v1", "own"])
def test_descriptors_are_those_of_the_torch_module(photo, model, own_weights, tmp_path):
    if model == "own":
        save_model(own_weights, model := tmp_path / "own.safetensors")
    features, module = anyview.extract(photo[..., 1], model=model), anyview.load_model(model)
    images, points = torch.tensor(photo[None, None, ..., 1]) / 255, torch.tensor(features.keypoints)[None]
    with torch.no_grad():
        scaled, bare = (
            module(images, points, torch.tensor(features.scales)[None]),
            module(images, points[:, :200]),
        )
    assert np.vecdot(scaled[0].numpy(), features.descriptors).min() > 0.999
    assert (
        np.vecdot(bare[0].numpy(), anyview.describe(photo[..., 1], points[0, :200], model=model)).min()
        > 0.999
    )
    assert np.median(np.vecdot(scaled[0].numpy(), features._described.descriptors)) > 0.99  # in 8 bits


@pytest.mark.parametrize("count", [0, 1, 1500])
def test_the_back_end_for_a_gpu_agrees_when_it_runs_on_the_cpu(photo, count, own_weights):
    grey, rng = photo[..., 1] / np.float32(255), np.random.default_rng(0)
    points = rng.uniform(0, 400, (count, 2)).astype(np.float32)
    frames = (3 * np.eye(2) + rng.normal(0, 0.5, (count, 2, 2))).astype(np.float32)
    networks = (
        OnnxNetwork(weights_of(own_weights), "own"),
        TorchNetwork(weights_of(own_weights), "cpu", "own"),
    )
    assert networks[0].fingerprint == networks[1].fingerprint
    found = (network.reader(grey, Pyramid(grey), exact=True)(points, frames) for network in networks)
    for on_onnx, on_torch in zip(*found, strict=True):
        np.testing.assert_allclose(on_onnx, on_torch, atol=2e-4, strict=True)


def test_group_features_are_compared_as_in_training():
    rng = np.random.default_rng(0)
    groups0, groups1 = rng.normal(0, 0.05, (2, 20, 8, 2, 24)).astype(np.float32)
    tensor0, tensor1 = (torch.tensor(one).permute(0, 3, 2, 1).contiguous() for one in (groups0, groups1))
    curves, wanted = (
        correlation.correlate(groups0, groups1[:, None]),
        trained_correlation.correlate(tensor0, tensor1[:, None]),
    )
    np.testing.assert_allclose(curves, wanted, atol=1e-5)
    angles = correlation.peak_angles(curves[:, 0])
    np.testing.assert_allclose(angles, trained_correlation.peak_angle(wanted[:, 0]), atol=1e-3)
    found = (
        correlation.cosines_at(groups0, groups1, angles),
        correlation.log_zooms_at(groups0, groups1, angles),
    )
    np.testing.assert_allclose(
        found, trained_correlation.compare_at(tensor0, tensor1, torch.tensor(angles)), atol=1e-5
    )


def test_weights_of_a_diverged_training_are_refused():
    weights = read_weights(FOLDER / "gift-polar.safetensors")
    weights.arrays["heads.1.bias"] = weights.arrays["heads.1.bias"] * np.nan
    with pytest.raises(anyview.AnyviewError, match="own: some of its weights are not finite"):
        OnnxNetwork(weights, "own")


def test_the_shipped_graphs_are_those_that_the_script_writes():
    written = runpy.run_path(Path(__file__).parents[2] / "scripts/graphs.py")["graphs"]()
    shipped = {path.name: path.read_bytes() for path in FOLDER.glob("*.onnx")}
    assert {name: onnx.load_from_string(content) for name, content in shipped.items()} == {
        name: onnx.load_from_string(content) for name, content in written.items()
    }
