"""Subpixel matches: sliding and shearing one image's patch until it fits the other's."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from anyview.matching.features.values import View
from anyview.matching.matches import Matches
from anyview.matching.sampling.pyramid import Levels, Pyramid, frame_scale, inverse_frames
from anyview.threads import chunks, in_parallel

_REACH = 6  # a patch has 2 * reach + 1 samples a side
_ITERATIONS = 4  # the start is within a pixel or two
_STIFFNESS = 0.05  # of the patch's gradient energy: holds the matrix where the patch says little
_MAX_SHIFT_SAMPLES = 4.0  # further, and the patch has found something else
_MAX_LOG_ZOOM = 0.5  # likewise
_MIN_CORNERNESS = 0.2  # from 0 to 0.5: under it, the patch could slide along an edge
_CHUNK = 256  # matches a pass: their patches stay in a core's cache
_WINDOW_SIGMA = 0.7  # of the patch's reach
_LEVEL_PIXEL_PER_STEP = 0.65  # the pyramid level's pixel, over the step between samples
_MAX_STEP = 1.5  # samples that one iteration may move the centre or an edge
_SHIFT_STIFFNESS = 0.04  # of the matrix's stiffness


class _Window(NamedTuple):
    """The samples of a square patch, and their Gaussian weights."""

    grid: np.ndarray  # (3, S) homogeneous, from -1 to 1
    wide_grid: np.ndarray  # the same with one more sample all round, for the gradients
    weights: np.ndarray  # (S,), which sum to 1
    first_moments: np.ndarray  # (S, 3): the weights times x, y and 1
    second_moments: np.ndarray  # (S, 9): the weights times each product of those


@cache
def _window(reach: int) -> _Window:
    def square(half_side: int) -> np.ndarray:
        x, y = np.meshgrid(*[np.linspace(-1, 1, 2 * half_side + 1)] * 2)
        return np.array([x.ravel(), y.ravel(), np.ones(x.size)], np.float32)

    grid = square(reach)
    weights = np.exp(-(grid[0] ** 2 + grid[1] ** 2) / (2 * _WINDOW_SIGMA**2))
    weights /= weights.sum()
    products = (grid[:, None] * grid).reshape(9, -1)
    return _Window(grid, square(reach + 1), weights, (weights * grid).T.copy(), (weights * products).T.copy())


class _Templates(NamedTuple):
    """What inverse compositional alignment computes once, from image 0's patches."""

    rows: np.ndarray  # (N,) their places among the patches that were given
    planes: np.ndarray  # (3, N, S): the gradients in x and y, and the patch at zero mean and unit variance
    on_template: np.ndarray  # (N, 6): the Jacobian's component along that patch
    solvers: np.ndarray  # (N, 6, 6): the inverse of the damped Hessian


def _affines(points: np.ndarray, frames: np.ndarray, reach: int) -> np.ndarray:
    """(N, 2, 3) matrices from a grid of -1 to 1, which is `reach` steps of the frames either way."""
    return np.concatenate([frames * np.float32(reach), points[..., None]], axis=2)


def _centre(patches: np.ndarray, window: _Window) -> np.ndarray:
    """Subtract each patch's mean in place, and return its standard deviation."""
    patches -= (patches @ window.weights)[:, None]
    return np.sqrt(np.square(patches) @ window.weights + 1e-8)


def _templates(levels: Levels, affines: np.ndarray, min_cornerness: float) -> _Templates:
    """The templates of the patches that hold a corner. The rest could slide along an edge, and are left out.

    The six parameters are those of a 2x3 matrix, row by row. Brightness and contrast are projected out.
    """
    window, count, side = _window(_REACH), len(affines), 2 * _REACH + 1
    wide = levels.read(affines.transpose(1, 2, 0), window.wide_grid).reshape(count, side + 2, side + 2)
    squares = np.empty((3, count, side, side), np.float32)
    np.subtract(wide[:, 1:-1, 2:], wide[:, 1:-1, :-2], out=squares[0])
    np.subtract(wide[:, 2:, 1:-1], wide[:, :-2, 1:-1], out=squares[1])
    squares[2] = wide[:, 1:-1, 1:-1]
    planes = squares.reshape(3, count, side * side)
    gradients, template = planes[:2], planes[2]
    planes *= (np.array([[0.5], [0.5], [1]], np.float32) / _centre(template, window))[..., None]

    on_mean, on_template = (
        (values @ window.first_moments).transpose(1, 0, 2).reshape(count, 6)
        for values in (gradients, gradients * template)
    )
    hessian = np.empty((count, 2, 3, 2, 3), np.float32)
    for a, b in ((0, 0), (0, 1), (1, 1)):
        moments = (gradients[a] * gradients[b]).reshape(count, 1, -1) @ window.second_moments
        hessian[:, a, :, b] = hessian[:, b, :, a] = moments.reshape(count, 3, 3)
    projections = np.stack([on_mean, on_template], axis=2)
    hessian = hessian.reshape(count, 6, 6) - projections @ projections.mT
    shift = hessian[:, 2::3, 2::3]
    energy = shift[:, 0, 0] + shift[:, 1, 1]
    corners = np.flatnonzero(frame_scale(shift) > min_cornerness * np.where(energy > 0, energy, np.inf))
    stiffness = np.tile(np.float32(_STIFFNESS) * np.array([1, 1, _SHIFT_STIFFNESS], np.float32), 2)
    hessian.reshape(count, 36)[:, ::7] += energy[:, None] * stiffness + 1e-6
    return _Templates(corners, planes.take(corners, 1), on_template[corners], np.linalg.inv(hessian[corners]))


def _align(templates: _Templates, levels: Levels, affines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Newton steps from (N, 2, 3) matrices -> the fitted ones, and the patches' correlations there."""
    window = _window(_REACH)

    def centred_patches() -> tuple[np.ndarray, np.ndarray]:
        patches = levels.read(affines.transpose(1, 2, 0), window.grid)
        return patches, _centre(patches, window)

    for _ in range(_ITERATIONS):
        patches, contrast = centred_patches()
        moments = (templates.planes * patches) @ window.first_moments / contrast[:, None]
        gradient = np.hstack([moments[0], moments[1]]) - templates.on_template * moments[2, :, 2:]
        steps = np.einsum("nij,nj->ni", templates.solvers, gradient).clip(-_MAX_STEP, _MAX_STEP)
        affines = affines - affines[..., :2] @ steps.reshape(-1, 2, 3) / _REACH
    patches, contrast = centred_patches()
    return affines, (patches * templates.planes[2]) @ window.weights / contrast


def _core_is_inside(pyramid: Pyramid, points: np.ndarray, frames: np.ndarray, reach: int) -> np.ndarray:
    margins = _WINDOW_SIGMA * reach * np.hypot(frames[..., 0], frames[..., 1])
    is_inside = (points > margins) & (points + margins < (pyramid.width - 1, pyramid.height - 1))
    return is_inside[:, 0] & is_inside[:, 1]


def _sampling_frames(matches: Matches) -> np.ndarray:
    """Steps between samples in image 0: along each axis of the affine matrix, a pixel of whichever image
    shows less detail that way, and more on large blobs."""
    metric = matches.maps.mT @ matches.maps
    mean, split = (metric[:, 0, 0] + metric[:, 1, 1]) / 2, (metric[:, 0, 0] - metric[:, 1, 1]) / 2
    angle, spread = np.arctan2(metric[:, 0, 1], split) / 2, np.hypot(metric[:, 0, 1], split)
    stretch = np.sqrt(np.maximum(np.stack([mean + spread, mean - spread], 1), 0.01))
    steps = np.maximum(np.maximum(1, 1 / stretch), matches.scales[:, None] / 4)
    axes = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], 1).reshape(-1, 2, 2)
    return axes * steps[:, None]


def refine(matches: Matches, view0: View, view1: View, min_cornerness: float = _MIN_CORNERNESS) -> Matches:
    """Move each point 1, and its affine matrix, to where the images agree best. Scores become correlations.

    This is inverse compositional Lucas-Kanade with an affine warp. A match that wanders, or whose
    patch could slide along an edge, scores 0.
    """
    if not len(matches):
        return Matches.none()
    order = np.argsort(matches.points0[:, 1])  # so that a pass reads one band of the images, from the cache
    return _refine_in_order(matches[order], view0, view1, min_cornerness)[np.argsort(order)]


def _refine_in_order(matches: Matches, view0: View, view1: View, min_cornerness: float) -> Matches:
    reach, arrays = _REACH, (matches.points0, matches.points1, matches.maps, _sampling_frames(matches))
    points0, start, maps, frames0 = (array.astype(np.float32) for array in arrays)
    start_frames = maps @ frames0
    unit = frame_scale(start_frames)
    levels0 = view0.pyramid.at_scales(_LEVEL_PIXEL_PER_STEP * frame_scale(frames0))
    levels1 = view1.pyramid.at_scales(_LEVEL_PIXEL_PER_STEP * unit)
    affines0, affines1 = _affines(points0, frames0, reach + 1), _affines(start, start_frames, reach)

    fitted, scores = affines1.copy(), np.zeros(len(matches), np.float32)

    def align_part(part: slice) -> None:
        templates = _templates(levels0[part], affines0[part], min_cornerness)
        rows = part.start + templates.rows
        fitted[rows], scores[rows] = _align(templates, levels1[rows], affines1[rows])

    in_parallel(align_part, chunks(len(matches), _CHUNK))
    points1, frames1 = fitted[..., 2].copy(), fitted[..., :2] / reach
    is_sound = np.hypot(*(points1 - start).T) < _MAX_SHIFT_SAMPLES * unit
    max_zoom, final_unit = np.exp(_MAX_LOG_ZOOM), frame_scale(frames1)
    is_sound &= (final_unit < max_zoom * unit) & (unit < max_zoom * final_unit)
    is_sound &= _core_is_inside(view0.pyramid, points0, frames0, reach)
    is_sound &= _core_is_inside(view1.pyramid, points1, frames1, reach)
    is_sound &= view1.image.shows(points1)
    return replace(matches, points1=points1, maps=frames1 @ inverse_frames(frames0), scores=scores * is_sound)


def refine_full_size(matches: Matches, view0: View, view1: View, min_cornerness: float) -> Matches:
    """`refine`, with points and maps in the images' full-size pixels. Scales stay in working ones."""
    image0, image1 = view0.image, view1.image
    units = image0.enlargement / image1.enlargement[:, None]
    points = image0.working_size(matches.points0), image1.working_size(matches.points1)
    found = refine(
        Matches(*points, matches.maps * units, matches.scales, matches.scores), view0, view1, min_cornerness
    )
    return replace(
        matches, points1=image1.full_size(found.points1), maps=found.maps / units, scores=found.scores
    )
