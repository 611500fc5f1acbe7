import math

import pytest
import torch
from torch import nn

from anyview.nn import GIFT, GroupConv
from anyview.nn.descriptors.correlation import compare_at, correlate, peak_angle
from anyview.nn.sampling.logpolar import RING_STEP, log_polar_patches
from anyview.nn.sampling.pyramid import Pyramid

TOLERANCE = 1e-3


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random_gift(plain=False):
    """Random weights. `plain` swaps the group convolutions for ordinary ones with the same weights."""
    model = GIFT()
    for block in [*model.trunk, model.heads] if plain else []:
        group = block[0]
        assert isinstance(group, GroupConv)
        block[0] = nn.Conv2d(
            group.in_channels, group.out_channels, group.kernel_size, group.stride, (0, 1), bias=False
        )
        block[0].weight = group.weight
    # Unset batch statistics would let the signal fade, and every descriptor look alike.
    for _ in range(40):
        model.encode(torch.rand(8, 1, 16, 32))
    return model.eval().requires_grad_(False)


def change_under_quarter_rotations(model, scales):
    image, points = torch.rand(1, 3, 90, 120), torch.rand(1, 30, 2) * torch.tensor([119, 89])
    before, changes = model(image, points, scales), []
    for _ in range(3):
        points = torch.stack([points[..., 1], image.shape[3] - 1 - points[..., 0]], 2)
        image = image.rot90(1, (2, 3))
        changes.append((model(image, points, scales) - before).norm(dim=2))
    return torch.cat(changes)


@pytest.mark.parametrize("scales", [None, torch.linspace(1, 6, 30)[None]])
def test_quarter_rotations_of_the_picture_leave_the_descriptor_alone_but_not_a_plain_cnn(scales):
    assert change_under_quarter_rotations(random_gift(), scales).max() < TOLERANCE
    assert change_under_quarter_rotations(random_gift(plain=True), scales).min() > 20 * TOLERANCE


@pytest.mark.parametrize("eighths", range(1, 8))
def test_each_rotation_of_the_grid_shifts_the_group_feature_and_leaves_the_descriptor(eighths):
    model, pyramid, points = random_gift(), Pyramid(torch.rand(80, 80)), torch.rand(10, 2) * 79
    cos, sin = math.cos(eighths * math.pi / 4), math.sin(eighths * math.pi / 4)
    upright = 2 * torch.eye(2).expand(10, 2, 2)
    descriptors, groups = model.describe(pyramid, points, upright)
    rotated, shifted = model.describe(pyramid, points, upright @ torch.tensor([[cos, sin], [-sin, cos]]))
    assert (rotated - descriptors).norm(dim=1).max() < TOLERANCE
    torch.testing.assert_close(shifted, groups.roll(-eighths, 3), atol=TOLERANCE, rtol=0)
    assert torch.pdist(descriptors).min() > 100 * TOLERANCE


def test_enlarging_the_frame_shifts_the_rings():
    pyramid, point, frame = Pyramid(torch.rand(200, 200)), torch.tensor([[99.3, 101.1]]), torch.eye(2)[None]
    larger = log_polar_patches(pyramid, point, frame * math.exp(3 * RING_STEP))
    torch.testing.assert_close(
        larger[:, :, :-3], log_polar_patches(pyramid, point, frame)[:, :, 3:], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("pixel", [1.0, 1.4, 2.0, 4.0, 8.0])
def test_every_pyramid_level_keeps_the_pixel_frame(pixel):
    ramp = torch.arange(301.0)[None] + 2 * torch.arange(203.0)[:, None]
    read = Pyramid(ramp).read(
        torch.tensor([[150.0, 90.0]]), torch.zeros(1, 2, 1), torch.ones(1), torch.tensor([[pixel]])
    )
    assert read.item() == pytest.approx(150 + 2 * 90, abs=0.3)


def test_correlation_reads_rotations_between_those_of_the_grid():
    amplitude, phase = torch.rand(2, 5, 24, 2, 1, 3)
    harmonics, grid = torch.arange(1, 4), torch.arange(8)[:, None] * math.pi / 4
    rotations = torch.tensor([0.1, 0.4, 2.0, 3.3, 5.9])

    def feature(rotation):
        values = (amplitude * torch.cos(harmonics * (grid - rotation.view(-1, 1, 1, 1, 1)) + 6 * phase)).sum(
            -1
        )
        return values / values.flatten(1).norm(dim=1).view(-1, 1, 1, 1)

    before, after = feature(0 * rotations), feature(rotations)
    torch.testing.assert_close(
        peak_angle(correlate(before, after[:, None])[:, 0]), rotations, atol=0.01, rtol=0
    )
    torch.testing.assert_close(compare_at(before, after, rotations)[0], torch.ones(5))


@pytest.mark.parametrize("count", [0, 1, 300])
def test_shapes_and_unit_length(count):
    descriptors = random_gift()(torch.rand(2, 3, 40, 50), torch.rand(2, count, 2) * 39)
    assert descriptors.shape == (2, count, 128)
    torch.testing.assert_close(descriptors.norm(dim=2), torch.ones(2, count))


def test_gradients_reach_the_picture_and_are_finite_on_flat_ones():
    images = torch.stack([torch.rand(1, 32, 32), torch.zeros(1, 32, 32)]).requires_grad_()
    GIFT()(images, torch.rand(2, 4, 2) * 31)[..., 0].sum().backward()
    assert images.grad.isfinite().all()
    assert images.grad[0].abs().sum() > 0


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match="images must be"):
        GIFT()(torch.rand(3, 8, 8), torch.rand(1, 2, 2))
    with pytest.raises(ValueError, match="points must be"):
        GIFT()(torch.rand(1, 3, 8, 8), torch.rand(2, 2))
