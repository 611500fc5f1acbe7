import math
from functools import partial

import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from anyview.nn import CameraProjection, CameraRing
from anyview.nn.action.skeleton import SkeletonNet, level
from anyview.nn.action.video_resnet import VideoResNet

LAYERS = [CameraProjection, CameraRing]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def turned(points, axes, degrees):
    return points @ torch.tensor(Rotation.from_euler(axes, degrees, degrees=True).as_matrix()).to(points).T


def test_the_published_layer_follows_its_equations():
    layer = CameraProjection(7, 2).double().requires_grad_(False)
    features = torch.randn(2, 7, 3, 4, 5).double()
    output, p = layer(features).numpy(), {name: value.numpy() for name, value in layer.state_dict().items()}
    for clip, result in zip(features.numpy(), output, strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(clip, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3)
        )
        hidden = np.einsum("cthwij,ocij->thwo", windows, p["head_conv.weight"]) + p["head_conv.bias"]
        hidden = np.maximum(
            p["head_hidden.weight"] @ hidden.clip(0).mean((0, 1, 2)) + p["head_hidden.bias"], 0
        )
        # Lower-case axes are fixed ones, which is R = Rz Ry Rx.
        to_world = Rotation.from_euler("xyz", p["head_angles.weight"] @ hidden + p["head_angles.bias"])
        shift = p["head_translation.weight"] @ hidden + p["head_translation.bias"]
        for camera, t, y, x in np.ndindex(2, 3, 4, 5):
            seen = Rotation.from_euler("xyz", p["angles"][camera]).apply(
                to_world.apply(clip[4:, t, y, x]) + shift
            )
            u, v = (np.tanh(seen[:2] * p["scales"][camera] + p["offsets"][camera]) + 1) / 2
            expected = [map_coordinates(clip[c, t], [[v * 3], [u * 4]], order=1)[0] for c in range(4)]
            np.testing.assert_allclose(result[4 * camera : 4 * camera + 4, t, y, x], expected, atol=1e-9)


@pytest.mark.parametrize("kind", LAYERS)
def test_gradients_of_input_and_parameters(kind):
    layer = kind(5, 3).double()
    names, weights = zip(*layer.named_parameters(), strict=True)

    def apply(features, *values):
        return torch.func.functional_call(layer, dict(zip(names, values, strict=True)), features)

    features = torch.randn(1, 5, 2, 3, 4, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(apply, (features, *weights), fast_mode=True)


def test_the_camera_head_has_the_published_shape():
    assert sum(p.numel() for name, p in CameraProjection(256).named_parameters() if "head" in name) == 299_366


def test_the_spread_loss_is_zero_for_square_on_cameras_and_one_for_equal_ones():
    layer = CameraProjection(4, 3)
    layer.angles.data = torch.tensor([[0, 0, 0], [math.pi / 2, 0, 0], [0, math.pi / 2, 0]])
    assert layer.spread_loss().item() == pytest.approx(0, abs=1e-6)
    layer.angles.data = torch.ones(3, 3)
    assert layer.spread_loss().item() == pytest.approx(1)


def test_the_consistency_loss_rewards_agreement_within_a_label_and_not_shrinking():
    world, loss = torch.randn(2, 2, 3, 3, 3)[[0, 0, 1, 1]], CameraProjection.consistency_loss
    assert loss(world, torch.tensor([0, 0, 1, 1])).item() == pytest.approx(0, abs=1e-5)
    assert loss(world, torch.tensor([0, 1, 0, 1])).item() == pytest.approx(1.5, rel=1e-4)
    assert loss(world / 10, torch.eye(2)[[0, 1, 0, 1]]).item() == pytest.approx(1.5, rel=1e-4)
    assert loss(world, torch.arange(4)) == 0


@pytest.mark.parametrize("cameras", [2, 5, 8])
def test_the_ring_ignores_the_bearing_of_true_points_but_not_a_tilt(cameras):
    layer, features = CameraRing(6, cameras).eval(), torch.randn(2, 6, 3, 5, 5)
    points = torch.rand(2, 3, 5, 5, 3) * 1.4 - 0.7
    expected = layer(features, points.movedim(-1, 1))
    for step in range(1, cameras):
        output = layer(features, turned(points, "y", 360 * step / cameras).movedim(-1, 1))
        torch.testing.assert_close(output, expected, atol=1e-4, rtol=0)
    assert (layer(features, turned(points, "x", 45).movedim(-1, 1)) - expected).abs().max() > 0.02


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("grid", [(5, 7), (3, 5, 7), (1, 1), (2, 20, 24)])
def test_layers_take_pictures_or_clips_and_can_start_as_the_identity(kind, grid):
    features, layer, kept = torch.randn(2, 6, *grid), kind(6), kind(6, keep_channels=True)
    assert layer(features).shape == (2, layer.out_channels, *grid)
    assert torch.equal(kept(features), features)
    kept(features).square().sum().backward()
    assert kept.mix.weight.grad.abs().sum() > 0
    with pytest.raises(ValueError, match="expected"):
        layer(features[:, 1:])


@pytest.mark.parametrize("kind", LAYERS)
def test_mixed_precision(kind):
    layer, features = kind(6).eval(), torch.randn(2, 6, 2, 5, 5)
    with torch.autocast("cpu", torch.bfloat16):
        output = layer(features.bfloat16())
    output.float().square().sum().backward()
    assert output.dtype == torch.bfloat16
    assert (output - layer(features)).abs().mean() < 0.02
    assert all(p.grad.isfinite().all() for p in layer.parameters())


@pytest.mark.parametrize("kind", LAYERS)
def test_layers_compile_whole(kind):
    layer, features = kind(6).eval(), torch.randn(2, 6, 2, 5, 5)
    torch.testing.assert_close(
        torch.compile(layer, fullgraph=True, backend="aot_eager")(features), layer(features)
    )


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("block", range(1, 6))
@pytest.mark.parametrize("depth", [10, 50])
def test_the_resnet_trains_with_a_layer_after_any_block(kind, block, depth):
    network = VideoResNet(
        classes=3,
        depth=depth,
        width=12,
        compact=depth == 10,
        view_layer=partial(kind, cameras=2),
        after_block=block,
    )
    logits, world = network(torch.randn(2, 3, 5, 40, 40))
    logits.square().sum().backward()
    assert logits.shape == (2, 3)
    assert (world is not None) == (kind is CameraProjection)
    assert all(p.grad is not None for p in network.parameters())


def test_the_skeleton_network_ignores_bearing_place_and_size():
    joints = torch.randn(4, 12, 9, 3) * torch.tensor([0.2, 1, 0.2])
    ring, plain = (SkeletonNet(classes=5, joints=9, cameras=cameras) for cameras in (8, None))
    changes = []
    for network in (ring, plain):
        for _ in range(40):
            network(level(joints))
        network.eval()
        changes.append(
            (network(level(1000 * turned(joints, "y", 135) + 7))[0] - network(level(joints))[0]).abs().max()
        )
    assert changes[0] < 1e-3 < 0.1 < changes[1]


def test_levelling_undoes_a_tilted_camera():
    joints = torch.randn(2, 50, 20, 3) * torch.tensor([0.2, 1, 0.2])
    assert (level(turned(joints, "x", 30)) - level(joints)).abs().mean() < 0.01
