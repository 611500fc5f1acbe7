"""Subpixel matches: sliding and shearing one picture's patch until it fits the other's."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anyview.matching.features.values import View
from anyview.matching.matches import Matches
from anyview.matching.options import RefineOptions
from anyview.nn.sampling.pyramid import Pyramid, frame_scale


def _read(pyramid: Pyramid, points: Tensor, frames: Tensor, grid: Tensor, pixel: Tensor) -> Tensor:
    return pyramid.read(points, frames @ grid, grid.new_ones(1), pixel[:, None])[:, 0, 0]


def _grid(reach: int, like: Tensor) -> Tensor:
    axis = torch.arange(-reach, reach + 1).to(like)
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy")).flatten(1)


def _unit(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Zero mean and unit variance under the window, and the contrast that was divided out."""
    centred = values - (values @ weights)[:, None]
    contrast = (centred.square() @ weights + 1e-8).sqrt()[:, None]
    return centred / contrast, contrast


def _core_is_inside(pyramid: Pyramid, points: Tensor, frames: Tensor, reach: int) -> Tensor:
    margin = 0.7 * reach * frames.norm(dim=2)
    return (
        (points > margin) & (points + margin < points.new_tensor([pyramid.width, pyramid.height]) - 1)
    ).all(1)


def _sample_frames(matches: Matches) -> np.ndarray:
    """Steps between samples in picture 0: along each axis of the map, a pixel of whichever picture
    shows less detail that way, and more on large blobs."""
    metric = matches.maps.mT @ matches.maps
    mean, split = (metric[:, 0, 0] + metric[:, 1, 1]) / 2, (metric[:, 0, 0] - metric[:, 1, 1]) / 2
    angle, spread = np.arctan2(metric[:, 0, 1], split) / 2, np.hypot(metric[:, 0, 1], split)
    stretch = np.sqrt(np.maximum(np.stack([mean + spread, mean - spread], 1), 0.01))
    steps = np.maximum(np.maximum(1, 1 / stretch), matches.scales[:, None] / 4)
    axes = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], 1).reshape(-1, 2, 2)
    return axes * steps[:, None]


def refine(matches: Matches, view0: View, view1: View, options: RefineOptions) -> Matches:
    """Move each point 1, and its map, to where the pictures agree best. Scores become correlations.

    This is inverse compositional Lucas-Kanade with an affine warp. A match that wanders, or whose
    patch could slide along an edge, scores 0.
    """
    reach, arrays = options.reach, (matches.points0, matches.points1, matches.maps, _sample_frames(matches))
    points0, points1, maps, frames0 = (
        torch.as_tensor(a, device=view0.pyramid.device).float() for a in arrays
    )
    frames1 = maps @ frames0
    pixel0, pixel1 = 0.65 * frame_scale(frames0), 0.65 * frame_scale(frames1)
    grid, side = _grid(reach, maps), 2 * reach + 3
    weights = torch.softmax(-grid.square().sum(0) / (2 * (0.7 * reach) ** 2), 0)

    wide = _read(view0.pyramid, points0, frames0, _grid(reach + 1, maps), pixel0)
    wide = wide.unflatten(1, (side, side))
    template, contrast = _unit(wide[:, 1:-1, 1:-1].flatten(1), weights)
    gradient = torch.stack(
        [wide[:, 1:-1, 2:] - wide[:, 1:-1, :-2], wide[:, 2:, 1:-1] - wide[:, :-2, 1:-1]], 1
    )
    gradient = gradient.flatten(2) / (2 * contrast[..., None])
    basis = torch.cat([grid / reach, torch.ones_like(grid[:1])])
    jacobian = (gradient[:, :, None] * basis).flatten(1, 2)  # (N, 6, samples)
    jacobian -= (jacobian @ weights)[..., None]  # brightness and contrast are free
    jacobian -= (jacobian * template[:, None] @ weights)[..., None] * template[:, None]
    weighted = jacobian * weights
    hessian = weighted @ jacobian.mT
    shift = hessian[:, 2::3, 2::3]
    energy = shift[:, 0, 0] + shift[:, 1, 1]
    stiffness = options.stiffness * energy[:, None] * maps.new_tensor([1, 1, 0.04, 1, 1, 0.04]) + 1e-6
    solver = torch.linalg.inv(hessian + torch.diag_embed(stiffness))

    start, start_frames = points1, frames1
    for _ in range(options.iterations):
        patch, _ = _unit(_read(view1.pyramid, points1, frames1, grid, pixel1), weights)
        step = (solver @ (weighted * (template - patch)[:, None]).sum(2, keepdim=True)).view(-1, 2, 3)
        step = frames1 @ step.clamp(-1.5, 1.5)
        points1, frames1 = points1 + step[..., 2], frames1 + step[..., :2] / reach

    patch, _ = _unit(_read(view1.pyramid, points1, frames1, grid, pixel1), weights)
    unit = frame_scale(start_frames)
    is_sound = (points1 - start).norm(dim=1) < options.max_shift * unit
    is_sound &= (frame_scale(frames1) / unit).log().abs() < options.max_log_zoom
    is_sound &= _core_is_inside(view0.pyramid, points0, frames0, reach)
    is_sound &= _core_is_inside(view1.pyramid, points1, frames1, reach)
    is_sound &= frame_scale(shift) > options.min_cornerness * energy
    columns = points1, frames1 @ frames0.inverse(), (patch * template @ weights) * is_sound
    moved, fitted, scores = (column.cpu().numpy() for column in columns)
    return replace(matches, points1=moved, maps=fitted, scores=scores * view1.picture.shows(moved))


def refine_full_size(matches: Matches, view0: View, view1: View, options: RefineOptions) -> Matches:
    """`refine`, with points and maps in the pictures' full-size pixels. Scales stay in working ones."""
    picture0, picture1 = view0.picture, view1.picture
    units = picture0.enlargement / picture1.enlargement[:, None]
    points = picture0.working_size(matches.points0), picture1.working_size(matches.points1)
    found = refine(
        Matches(*points, matches.maps * units, matches.scales, matches.scores), view0, view1, options
    )
    return replace(
        matches, points1=picture1.full_size(found.points1), maps=found.maps / units, scores=found.scores
    )
