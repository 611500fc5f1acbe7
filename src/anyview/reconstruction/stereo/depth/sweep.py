"""Rough depth by a plane sweep over several images at once, smoothed by semi-global aggregation.

Leaves move and hide one another, so no single pair matches a tree. At a coarse scale its colour and outline
still agree a little in every image, and the sum of that evidence gives the canopy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import pycolmap

from anyview.reconstruction.sparse import pixels_per_radian
from anyview.reconstruction.stereo.depth.rectification import GuidePlane
from anyview.reconstruction.stereo.options import SweepOptions
from anyview.reconstruction.stereo.photos import Pixels
from anyview.reconstruction.stereo.views import View, pixel_rays, project

# The warps are smooth, so they are computed on a grid with this spacing in pixels, and interpolated.
_GRID_SPACING = 5
_DARK_OFFSET = 15  # grey levels, added before the logarithm so that the noise of shadows counts little
# The 8-bit steps for one unit of each feature: normalised contrast, and the logarithms of brightness and hue.
_CONTRAST_STEPS = 24
_BRIGHTNESS_STEPS = 48
_HUE_STEPS = 120
_MAX_FEATURE_COST = 30  # in those steps
_UNSEEN = 255  # the cost where the other image shows nothing
_OUTLIER_QUANTILE = 0.01  # of the sparse points, at either end


class RoughDepth(NamedTuple):
    """A depth map at the sweep's own small size."""

    distances: np.ndarray  # (h, w) float32; NaN where nothing tells
    is_clear: np.ndarray  # (h, w) bool: where the images agree as they do on a solid surface


def sweep_depth(
    views: Sequence[View], pixels: Sequence[Pixels], points: np.ndarray, options: SweepOptions
) -> RoughDepth:
    """Find the rough depth of the first view.

    Args:
        views: The reference, and then the images to compare it with.
        pixels: Their shrunk copies.
        points: The (N, 3) sparse points that the reference sees, in its camera's frame.
        options: The thresholds.
    """
    reference, (own, texture) = views[0], _features(pixels[0], options)
    camera, guide = reference.camera_for(own), GuidePlane.through(points)
    inverse_depth_factors = _inverse_depth_factors(views, camera, guide, points, options)
    node_rays = _node_rays(camera)
    node_inverse_distances = (
        inverse_depth_factors[:, None, None] * guide.inverse_distances(node_rays)
    ).astype(np.float32)

    evidence = np.zeros((len(inverse_depth_factors), *own.shape[:2]), np.int16)
    is_seen = np.zeros(evidence.shape, bool)
    for view, image in zip(views[1:], pixels[1:], strict=True):
        theirs = _features(image, options)[0]
        # A point at inverse distance q along a ray lies along R ray + q t from the other camera.
        turned = (node_rays @ (view.rotation @ reference.rotation.T).T).astype(np.float32)
        directions = turned + node_inverse_distances[..., None] * view.in_camera(reference.centre).astype(
            np.float32
        )
        warped = _warp_by_nodes(theirs, project(view.camera_for(theirs), directions), own.shape[:2])
        costs = _costs(
            _without_offsets(warped[np.abs(inverse_depth_factors - 1).argmin()], own), warped, options
        )
        evidence += _evidence(costs, options)
        is_seen |= costs != _UNSEEN

    costs = evidence / np.float32(len(views) - 1)
    totals = _aggregate(costs, options.small_step_penalty, options.large_step_penalty)
    best = totals.argmin(0)[None]
    is_found = (
        (best[0] > 0) & (best[0] < len(inverse_depth_factors) - 1) & np.take_along_axis(is_seen, best, 0)[0]
    )
    is_found &= (texture > options.min_texture) & (own[..., 1] > 0)
    factors = np.interp(
        _parabola_minima(totals, best), np.arange(len(inverse_depth_factors)), inverse_depth_factors
    )
    distances = cv2.medianBlur(
        (1 / (factors * guide.inverse_distances(pixel_rays(camera)))).astype(np.float32), 3
    )
    is_clear = is_found & (np.take_along_axis(costs, best, 0)[0] < -options.min_clear_evidence)
    return RoughDepth(np.where(is_found, distances, np.float32(np.nan)), is_clear)


def _features(image: Pixels, options: SweepOptions) -> tuple[np.ndarray, np.ndarray]:
    """Return (h, w, 4) uint8 features, 0 only where masked, and the local contrast in logarithms."""
    scale = min(options.max_side_px / max(image.rgb.shape), 1 / options.min_reduction)
    size = max(1, round(scale * image.rgb.shape[1])), max(1, round(scale * image.rgb.shape[0]))
    red, green, blue = cv2.split(
        np.log(cv2.resize(image.rgb, size, interpolation=cv2.INTER_AREA) + np.float32(_DARK_OFFSET))
    )
    brightness = (red + green + blue) / 3
    detail = brightness - cv2.GaussianBlur(brightness, (0, 0), options.normalisation_sigma_px)
    texture = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), options.normalisation_sigma_px))
    layers = [
        _CONTRAST_STEPS * detail / (texture + options.min_texture),
        _BRIGHTNESS_STEPS * (brightness - np.log(128, dtype=np.float32)),
        _HUE_STEPS * (red - green),
        _HUE_STEPS * (blue - green),
    ]
    features = (cv2.merge(layers) + 128.5).clip(1, 255).astype(np.uint8)
    features[cv2.resize(image.is_valid, size, interpolation=cv2.INTER_AREA) < 255] = 0
    return features, texture


def _inverse_depth_factors(
    views: Sequence[View],
    camera: pycolmap.Camera,
    guide: GuidePlane,
    points: np.ndarray,
    options: SweepOptions,
) -> np.ndarray:
    """List the swept surfaces, as factors on the guide's inverse distance that are about a pixel apart."""
    distances = np.linalg.norm(points, axis=1)
    of_points = 1 / (distances * guide.inverse_distances(points / distances[:, None]))
    low, high = np.quantile(of_points, [_OUTLIER_QUANTILE, 1 - _OUTLIER_QUANTILE])
    low, high = low / options.max_distance_ratio, high * options.max_nearness_ratio
    baseline = np.median([np.linalg.norm(view.centre - views[0].centre) for view in views[1:3]])
    count = (high - low) * pixels_per_radian(camera) * baseline / np.median(distances)
    return np.linspace(low, high, int(np.clip(count, options.min_num_planes, options.max_num_planes)))


def _node_rays(camera: pycolmap.Camera) -> np.ndarray:
    """Return the rays of a grid that has one more node on each side, since resizing repeats the outermost."""
    sides = camera.width, camera.height
    nodes = np.dstack(
        np.meshgrid(*((np.arange(side // _GRID_SPACING + 3) - 0.5) * _GRID_SPACING for side in sides))
    )
    return np.nan_to_num(camera.cam_ray_from_img(nodes.reshape(-1, 2))).reshape(*nodes.shape[:2], 3)


def _warp_by_nodes(features: np.ndarray, nodes: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Warp an image for each plane, by the (planes, rows, columns, 2) places in it of the grid's nodes."""
    step = _GRID_SPACING
    inner = np.s_[step : step + shape[0], step : step + shape[1]]
    maps = (np.ascontiguousarray(cv2.resize(plane, None, fx=step, fy=step)[inner]) for plane in nodes)
    return [cv2.remap(features, one, None, cv2.INTER_LINEAR) for one in maps]


def _without_offsets(warped: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Give the reference's features the exposure and white balance of an image that is warped onto it."""
    is_shared = warped[..., 1] > 0
    if not is_shared.any():
        return own
    offsets = np.median(warped[is_shared].astype(np.int16) - own[is_shared], axis=0)
    return np.clip(own + offsets * (0, 1, 1, 1), 0, 255).astype(np.uint8)


def _costs(own: np.ndarray, warped: Sequence[np.ndarray], options: SweepOptions) -> np.ndarray:
    """Return each plane's truncated absolute differences in a window, as uint8 that may be `_UNSEEN`."""
    limit, ones = np.full_like(own, _MAX_FEATURE_COST), np.ones((1, 4))
    window, costs = np.ones((options.window_px,) * 2, np.uint8), []
    for plane in warped:
        sums = cv2.blur(cv2.transform(cv2.min(cv2.absdiff(plane, own), limit), ones), window.shape)
        is_outside = (cv2.extractChannel(plane, 1) == 0) * np.uint8(_UNSEEN)
        costs.append(cv2.max(sums, cv2.dilate(is_outside, window)))
    return np.array(costs)


def _evidence(costs: np.ndarray, options: SweepOptions) -> np.ndarray:
    """Subtract what a chance resemblance costs at each pixel, which is a low quantile over the planes.

    So a plane that takes a pixel out of the other image, and gets 0, is neither favoured nor punished. The
    result is capped, since the other image may see something in front.
    """
    ranked = np.sort(costs[::2, ::2, ::2], axis=0, kind="stable")
    ranks = (options.chance_quantile * (ranked != _UNSEEN).sum(0)).astype(int)
    chance = np.minimum(np.take_along_axis(ranked, ranks[None], 0)[0], 4 * _MAX_FEATURE_COST)
    chance = cv2.resize(cv2.medianBlur(chance, 3), costs.shape[:0:-1])
    return np.minimum(np.subtract(costs, chance, dtype=np.int16), options.max_contradiction) * (
        costs != _UNSEEN
    )


def _aggregate(costs: np.ndarray, small_penalty: float, large_penalty: float) -> np.ndarray:
    """Sum the least costs of the paths that reach each pixel and plane along its row and column."""
    totals = np.zeros_like(costs)
    for axis in (1, 2):
        lines = np.ascontiguousarray(np.moveaxis(costs, axis, 0))
        sums = np.zeros_like(lines)
        for order in (range(len(lines)), reversed(range(len(lines)))):
            paths = np.zeros_like(lines[0])
            for index in order:
                paths -= paths.min(0)
                stepped, paths = paths + small_penalty, np.minimum(paths, large_penalty)
                np.minimum(paths[1:], stepped[:-1], out=paths[1:])
                np.minimum(paths[:-1], stepped[1:], out=paths[:-1])
                paths += lines[index]
                sums[index] += paths
        totals += np.moveaxis(sums, 0, axis)
    return totals


def _parabola_minima(totals: np.ndarray, best: np.ndarray) -> np.ndarray:
    before, at, after = (
        np.take_along_axis(totals, (best + step).clip(0, len(totals) - 1), 0)[0] for step in (-1, 0, 1)
    )
    return best[0] + 0.5 * (before - after) / np.maximum(before + after - 2 * at, 1e-6)
