import pytest
import torch

from anyview.nn import BilinearPool, GroupConv


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (1, 1), ((2, 5), 1), (4, 2), (3, (1, 2))])
def test_convolution_commutes_with_every_rotation(kernel, stride):
    layer, feature = GroupConv(3, 5, kernel, stride=stride), torch.randn(2, 3, 6, 8)
    step = layer.stride[1]
    for shift in range(8 // step):
        torch.testing.assert_close(layer(feature.roll(shift * step, 3)), layer(feature).roll(shift, 3))


def test_convolution_commutes_with_a_change_of_scale():
    layer, feature = GroupConv(3, 5), torch.randn(2, 3, 7, 8)
    torch.testing.assert_close(layer(feature[:, :, 2:]), layer(feature)[:, :, 2:])


def test_convolution_is_the_sum_in_its_definition():
    layer, feature = GroupConv(2, 3), torch.randn(1, 2, 3, 8)
    for rotation in range(8):
        terms = [
            layer.weight[:, :, scale, h] @ feature[0, :, scale, (rotation + h - 1) % 8]
            for scale in range(3)
            for h in range(3)
        ]
        torch.testing.assert_close(layer(feature)[0, :, 0, rotation], sum(terms) + layer.bias)


def test_scale_padding_keeps_the_grid():
    assert GroupConv(2, 3, scale_padding=1)(torch.randn(1, 2, 5, 8)).shape == (1, 3, 5, 8)


def test_a_stride_that_does_not_close_the_circle_is_refused():
    with pytest.raises(ValueError, match="7 rotations"):
        GroupConv(1, 1, stride=2)(torch.randn(1, 1, 5, 7))


def test_pooling_is_the_normalised_sum_of_outer_products_and_ignores_shifts():
    alpha, beta = torch.randn(1, 3, 2, 8), torch.randn(1, 4, 2, 8)
    total = sum(torch.outer(alpha[0, :, s, t], beta[0, :, s, t]) for s in range(2) for t in range(8))
    expected = (total / total.norm()).view(1, 12)
    torch.testing.assert_close(BilinearPool()(alpha, beta), expected)
    torch.testing.assert_close(BilinearPool()(alpha.roll(3, 3), beta.roll(3, 3)), expected)
