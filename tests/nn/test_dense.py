import pytest
import torch
from torch.nn import functional as F

from anyview.nn import build_descriptor
from anyview.nn.descriptors.heads import HEADS, Subspace
from anyview.nn.sampling.grid import rotated

SIZES = dict.fromkeys(HEADS, 128) | {"accumulated-stability": 32, "vcnn": 32}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def crop(photo):
    return torch.tensor(photo[100:161, 200:274]).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize("full_circle", [False, True])
@pytest.mark.parametrize("name", SIZES)
def test_every_architecture_gives_unit_descriptors_and_learns(name, full_circle):
    network = build_descriptor(name, full_circle=full_circle)
    descriptors = network(torch.rand(2, 3, 24, 31), torch.rand(2, 5, 2) * 23)
    assert descriptors.shape == (2, 5, SIZES[name])
    torch.testing.assert_close(descriptors.norm(dim=2), torch.ones(2, 5))
    descriptors[..., 0].sum().backward()
    if name == "gift-6":  # its residual branches end in zeros, and pass on a gradient from the second step
        torch.optim.SGD(network.parameters(), 0.01).step()
        network(torch.rand(2, 3, 24, 31), torch.rand(2, 5, 2) * 23)[..., 0].sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in network.parameters())


@pytest.mark.parametrize("name", SIZES)
def test_a_tiny_picture_and_no_points_are_no_error(name):
    network = build_descriptor(name)
    assert network(torch.zeros(1, 1, 1, 1), torch.zeros(1, 1, 2)).isfinite().all()
    assert network(torch.rand(1, 1, 9, 9), torch.zeros(1, 0, 2)).shape == (1, 0, SIZES[name])


def test_the_extractor_is_the_published_one():
    shapes = [tuple(p.shape) for p in build_descriptor("gift-1").extractor.parameters()]
    assert shapes == [(16, 1, 5, 5), (32, 16, 5, 5), (32, 32, 5, 5), (32, 32, 5, 5)]


def quarter_rotation(images, points):
    return images.rot90(1, (2, 3)), torch.stack([points[..., 1], images.shape[3] - 1 - points[..., 0]], 2)


@torch.no_grad()
def test_a_quarter_rotation_shifts_the_group_feature(crop):
    points = torch.rand(1, 20, 2) * 60
    circle, published = build_descriptor("gift-1", full_circle=True), build_descriptor("gift-1")
    before, after = (
        circle.group_features(crop, points),
        circle.group_features(*quarter_rotation(crop, points)),
    )
    assert before.shape == (1, 20, 32, 5, 8)
    torch.testing.assert_close(after, before.roll(-2, 4), atol=1e-3, rtol=0)
    assert (after - before).abs().max() > 0.3
    before, after = (
        published.group_features(crop, points),
        published.group_features(*quarter_rotation(crop, points)),
    )
    torch.testing.assert_close(after[..., :3], before[..., 2:], atol=1e-3, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("name", ["gift-1", "gift-6", "max-pool", "avg-pool", "subspace-pool"])
def test_pooling_round_the_full_circle_ignores_a_quarter_rotation(name, crop):
    network, points = build_descriptor(name, scales=2, full_circle=True), torch.rand(1, 20, 2) * 60
    torch.testing.assert_close(
        network(*quarter_rotation(crop, points)), network(crop, points), atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("angle", [0.0, 0.785, -2.0])
def test_a_point_is_followed_into_a_rotated_copy(angle):
    picture = torch.zeros(1, 1, 21, 34)
    picture[0, 0, 9, 20] = 1
    canvas, linear = rotated(picture, angle)
    place = (torch.tensor([41 / 34, 19 / 21]) - 1) @ linear
    row, column = ((place + 1).flip(0) * torch.tensor(canvas.shape[2:]) / 2).long()
    assert canvas[0, 0, row, column] > 0.6 * canvas.max()


def test_the_bilinear_forms_equal_their_direct_formulas():
    group = torch.randn(6, 32, 5, 5)
    cells = group.flatten(2).unbind(2)
    stability = sum((g - h).abs() for g in cells for h in cells)
    torch.testing.assert_close(build_descriptor("accumulated-stability").head(group), F.normalize(stability))
    average = build_descriptor("avg-pool").head
    torch.testing.assert_close(average(group), F.normalize(average.alpha(group).mean((2, 3))))


def test_subspace_pooling_gives_the_singular_vectors_and_their_gradient():
    left, _, right = torch.linalg.svd(torch.randn(3, 16, 25, dtype=torch.float64), full_matrices=False)
    group = (left * torch.linspace(1, 0.01, 16, dtype=torch.float64).sqrt() @ right).view(3, 16, 5, 5)
    ours = Subspace()(group.requires_grad_())
    direct = torch.linalg.svd(group.flatten(2), full_matrices=False).U[..., :8].mT
    direct = direct * (direct @ group.flatten(2).sum(2, keepdim=True)).sign()
    torch.testing.assert_close(ours, direct)
    probe = torch.randn_like(ours)
    gradients = (torch.autograd.grad((values * probe).sum(), group)[0].flatten() for values in (ours, direct))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.999


@pytest.mark.parametrize("level", [0.0, 0.7])
def test_subspace_pooling_has_finite_gradients_on_flat_patches(level):
    network = build_descriptor("subspace-pool", full_circle=True)
    network(torch.full((1, 3, 20, 20), level), torch.rand(1, 4, 2) * 19).sum().backward()
    group = torch.full((2, 16, 5, 5), level, requires_grad=True)
    Subspace()(group).sum().backward()
    assert all(p.grad.isfinite().all() for p in (*network.parameters(), group))


def test_unknown_names_and_grids_are_refused():
    with pytest.raises(ValueError, match="choose from gift-polar, gift-1"):
        build_descriptor("gift")
    with pytest.raises(ValueError, match="1 to 8 scales"):
        build_descriptor("gift-1", scales=0)
