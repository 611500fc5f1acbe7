"""Both images resampled on one grid, through a map between them, to be compared pixel by pixel."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.media.images import GreyImage
from anyview.threads import for_both

Transfer = Callable[[np.ndarray], np.ndarray]  # (N, 2) in image 0 -> in image 1
_NOWHERE = -1e4
_MAX_SIDE = 16_000  # OpenCV's remap takes no side past 32,767


class Rectified(NamedTuple):
    gradients0: np.ndarray  # (h, w) complex: x + iy
    gradients1: np.ndarray
    centres: np.ndarray  # (h / cell, w / cell, 2) of the cells, in image 0
    shared: np.ndarray  # (h / cell, w / cell) bool: cells that both images show
    step: float  # pixels of image 0 between samples


def by_homography(homography: np.ndarray, seen: np.ndarray) -> Transfer:
    """`seen` is a point of image 0 on the visible side of the plane's horizon."""
    return partial(_projected, homography * np.sign(homography[2] @ np.append(seen, 1)))


def _projected(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    there = points @ homography[:, :2].T + homography[:, 2]
    return np.where(there[:, 2:] > 1e-9, there[:, :2] / np.maximum(there[:, 2:], 1e-9), _NOWHERE)


def by_nearest(matches: Matches) -> Transfer:
    """Each point moves with the nearest match, by that one's affine map."""
    tree = KDTree(matches.points0)
    return lambda points: matches[tree.query(points)[1]].predict(points)


def landing(image0: GreyImage, image1: GreyImage, transfer: Transfer) -> np.ndarray:
    """(N, 2): those of a coarse grid of points in image 0 that land in image 1."""
    axes = (np.linspace(0, side - 1, 33) for side in image0.pixels.shape[::-1])
    points = np.stack(np.meshgrid(*axes), 2).reshape(-1, 2)
    return points[image1.shows(transfer(points))]


def rectify(
    images: tuple[GreyImage, GreyImage],
    transfer: Transfer,
    zoom: float,
    region: np.ndarray,
    samples: int,
    cell: int,
) -> Rectified:
    """About `samples` at most, in cells of `cell` a side, over the box round `region` (N, 2)."""
    size = np.array(images[0].pixels.shape[::-1])
    margin = np.maximum(size / 32, 2 * cell)
    low, high = np.maximum(region.min(0) - margin, 0), np.minimum(region.max(0) + margin, size)
    step = float(max(1, 1 / zoom, ((high - low).prod() / samples) ** 0.5, (high - low).max() / _MAX_SIDE))
    # The map is exact at the cells' centres and at one more ring of them, and linear between.
    columns, rows = np.maximum((high - low) // (step * cell), 1).astype(int) + 2
    nodes = low - 0.5 + (np.indices((columns, rows)).T - 0.5) * step * cell
    places = nodes, transfer(nodes.reshape(-1, 2)).reshape(nodes.shape).clip(_NOWHERE, -_NOWHERE * 100)
    shown = images[0].shows(nodes.reshape(-1, 2)) & images[1].shows(places[1].reshape(-1, 2))
    inside = images[1]._replace(opaque=None).shows(places[1].reshape(-1, 2)).reshape(rows, columns)
    shared = shown.reshape(rows, columns) & (cv2.erode(inside.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)
    steps = step, step * zoom
    return Rectified(
        *for_both(lambda side: _gradients(images[side].pixels, places[side], steps[side], cell)),
        nodes[1:-1, 1:-1],
        shared[1:-1, 1:-1],
        step,
    )


def _gradients(pixels: np.ndarray, nodes: np.ndarray, step: float, cell: int) -> np.ndarray:
    shrink = int(min(max(step + 0.3, max(pixels.shape) / _MAX_SIDE), *pixels.shape))
    if shrink > 1:
        height, width = (side // shrink for side in pixels.shape)
        pixels = cv2.resize(
            pixels[: height * shrink, : width * shrink], (width, height), None, 0, 0, cv2.INTER_AREA
        )
    places = cv2.resize(((nodes + 0.5) / shrink - 0.5).astype(np.float32), None, fx=cell, fy=cell)
    # Clamping is the same as OpenCV's repeated border, and several times faster.
    last = np.maximum(np.array(pixels.shape[::-1]) - 1.001, 0).tolist()
    cv2.min(cv2.max(places, (0, 0), places), tuple(last), places)
    sampled = cv2.remap(pixels, places, None, cv2.INTER_LINEAR)
    across, down = (cv2.Sobel(sampled, -1, x, 1 - x, ksize=5, scale=1 / 128) for x in (1, 0))
    return cv2.merge([g[cell:-cell, cell:-cell] for g in (across, down)]).view(np.complex64)[..., 0]
