"""Comparing group features, (..., channels, 2 scales, rotations): how alike, how rotated, how enlarged.

Angles are radians, anticlockwise on screen, from feature 0 to feature 1.
"""

import math

import torch
from torch import Tensor

FINE_ROTATIONS = 32
_LOG_ZOOM_PER_IMBALANCE = 1.0  # training calibrates the features to this


def _interpolator(rotations: int, angles: Tensor) -> Tensor:
    """(...) -> (..., rotations, rotations): weights that read a correlation between the grid's rotations.

    This is Fourier interpolation, less the Nyquist term, whose phase the grid cannot tell.
    """
    grid = torch.arange(rotations).to(angles) * (2 * math.pi / rotations)
    offset = angles[..., None, None] - (grid[None, :] - grid[:, None])
    harmonics = torch.arange(1, (rotations + 1) // 2).to(angles)
    return (1 + 2 * torch.cos(offset[..., None] * harmonics).sum(-1)) / rotations


def fine_angles(like: Tensor) -> Tensor:
    return torch.arange(FINE_ROTATIONS).to(like) * (2 * math.pi / FINE_ROTATIONS)


def correlate(group0: Tensor, groups1: Tensor) -> Tensor:
    """(N, C, S, T) against K candidates each, (N, K, C, S, T) -> (N, K, FINE_ROTATIONS) cosines."""
    rotations = group0.shape[-1]
    products = groups1.flatten(2, 3).mT.flatten(1, 2) @ group0.flatten(1, 2)
    return (
        products.view(*groups1.shape[:2], rotations**2)
        @ _interpolator(rotations, fine_angles(group0)).mT.flatten(1).T
    )


def compare_at(group0: Tensor, group1: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
    """Pairs (N, C, 2, T) at given angles (N,) -> their cosine, and the log zoom between their frames.

    Enlarging moves content to the coarser scale, so the zoom shows as an imbalance between
    "fine 0 against coarse 1" and "coarse 0 against fine 1".
    """
    rotated_back = group1.flatten(1, 2) @ _interpolator(group0.shape[-1], angles).mT
    rotated_back = rotated_back.view_as(group1)
    crossed = (group0 * rotated_back.flip(2)).sum((1, 3))
    return (group0 * rotated_back).sum((1, 2, 3)), _LOG_ZOOM_PER_IMBALANCE * (crossed[:, 0] - crossed[:, 1])


def peak_angle(curves: Tensor) -> Tensor:
    """(N, FINE_ROTATIONS) -> (N,): where a parabola through the highest three values peaks."""
    top = curves.argmax(1, keepdim=True)
    left, middle, right = (curves.gather(1, (top + step) % FINE_ROTATIONS) for step in (-1, 0, 1))
    offset = 0.5 * (right - left) / (2 * middle - left - right).clamp(min=1e-9)
    return (top + offset)[:, 0] * (2 * math.pi / FINE_ROTATIONS)
