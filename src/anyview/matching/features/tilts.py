"""Keypoints from simulated slanted views, for changes of viewpoint past what the descriptor bears."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.network.describer import Describer
from anyview.matching.options import FeatureOptions, Tilts
from anyview.media.images import GreyImage
from anyview.threads import in_parallel

_MAX_ROTATED_PIXELS = 16_000_000


class _Rotated(NamedTuple):
    """An image on a canvas that holds all of it, with its border repeated outwards."""

    pixels: np.ndarray
    to_image: np.ndarray  # (2, 3), from the canvas


def tilted_all_round(
    image: GreyImage, describer: Describer, tilts: Tilts, options: FeatureOptions
) -> Described:
    """The strongest keypoints of one slanted view in each direction, as in ASIFT."""
    small = _shrunk(image, math.sqrt(image.pixels.size / tilts.pixels))

    def two_views(step: int) -> list[Described]:
        """One canvas serves two directions at right angles."""
        rotated = _rotated(small.pixels, math.pi * step / options.tilt_directions)
        return [
            _squeezed_keypoints(small, rotated, squeeze, describer, tilts.keypoints, options)
            for squeeze in ((options.tilt, 1), (1, options.tilt))
        ]

    across, down = zip(*in_parallel(two_views, range(options.tilt_directions // 2)), strict=True)
    return _transformed(Described.joined([*across, *down]), small.to_full_size[:2])


def _shrunk(image: GreyImage, factor: float) -> GreyImage:
    """The image shrunk by a factor above 1. The result's "full size" is the given image's working size."""
    pixels, opaque, _ = image
    size = pixels.shape[1], pixels.shape[0]
    if factor > 1:
        smaller = [max(1, round(side / factor)) for side in size]
        pixels = cv2.resize(pixels, smaller, interpolation=cv2.INTER_AREA)
        if opaque is not None:
            opaque = cv2.resize(opaque * np.uint8(255), smaller, interpolation=cv2.INTER_AREA) == 255
    return GreyImage(pixels, opaque, size)


def _transformed(found: Described, affine: np.ndarray) -> Described:
    """The points and frames, mapped by a (2, 3) affine matrix."""
    affine = affine.astype(np.float32)
    return found._replace(
        points=found.points @ affine[:, :2].T + affine[:, 2], frames=affine[:, :2] @ found.frames
    )


def slants_of(matches: Matches, options: FeatureOptions) -> list[tuple[float, float]]:
    """For each image, the tilt and direction that leave only a rotation and a zoom between the two.

    Along each axis of the matches' map, the image that shows more detail is the one squeezed.
    """
    axes1, (longer, shorter), axes0 = np.linalg.svd(np.median(matches.maps, axis=0))
    longer, shorter = max(longer, 1e-6), max(shorter, 1e-6)
    tilts = min(longer, 1) / min(shorter, 1), max(longer, 1) / max(shorter, 1)
    return [
        (float(min(tilt, options.max_tilt)), math.atan2(y, x))
        for tilt, (x, y) in zip(tilts, (axes0[1], axes1[:, 0]), strict=True)
    ]


def tilted_keypoints(
    image: GreyImage,
    describer: Describer,
    slant: tuple[float, float],
    count: int,
    options: FeatureOptions,
) -> Described:
    """Detect and describe in the image squeezed by a tilt along a direction (radians).

    Points and frames come back in the image's own pixels.
    """
    tilt, direction = slant
    return _squeezed_keypoints(image, _rotated(image.pixels, direction), (tilt, 1), describer, count, options)


def _rotated(pixels: np.ndarray, direction: float) -> _Rotated:
    """Rotate the image so that the direction, in radians, runs along the canvas's x axis."""
    if direction == 0:
        return _Rotated(pixels, np.eye(2, 3))
    size, cos, sin = np.array(pixels.shape[::-1]), np.cos(direction), np.sin(direction)
    rotation = np.array([[cos, -sin], [sin, cos]])
    canvas = np.ceil(np.abs(rotation) @ size).astype(int)
    if canvas.prod() > _MAX_ROTATED_PIXELS:  # a long strip set diagonally: nearly all empty
        return _Rotated(pixels[:1, :1], np.eye(2, 3))
    to_image = np.column_stack([rotation, (size - 1) / 2 - rotation @ (canvas - 1) / 2])
    # OpenCV warps five times faster from a padded image than with its own repeated border.
    margins = np.ceil((np.abs(rotation) @ canvas - size) / 2).astype(int) + 1
    across, down = margins.tolist()
    padded = cv2.copyMakeBorder(pixels, down, down, across, across, cv2.BORDER_REPLICATE)
    to_padded = np.column_stack([rotation, to_image[:, 2] + margins])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return _Rotated(cv2.warpAffine(padded, to_padded, canvas.tolist(), flags=flags), to_image)


def _squeezed_keypoints(
    image: GreyImage,
    rotated: _Rotated,
    squeeze: tuple[float, float],
    describer: Describer,
    count: int,
    options: FeatureOptions,
) -> Described:
    """Squeeze the canvas by these factors in x and y, and give its keypoints in the image's pixels."""
    canvas = np.array(rotated.pixels.shape[::-1])
    size = np.maximum(1, canvas // squeeze).astype(int)
    # Dropping the last few pixels makes a whole factor exact, and OpenCV is quicker with those.
    width, height = used = np.minimum(canvas, np.rint(size * squeeze)).astype(int)
    squeezed = cv2.resize(rotated.pixels[:height, :width], size.tolist(), interpolation=cv2.INTER_AREA)
    step = used / size
    to_image = rotated.to_image @ np.vstack([np.column_stack([np.diag(step), (step - 1) / 2]), (0, 0, 1)])
    opaque = np.ones(image.pixels.shape, np.uint8) if image.opaque is None else image.opaque.view(np.uint8)
    shown = cv2.warpAffine(opaque, to_image, size.tolist(), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    view = GreyImage(squeezed, None if shown.all() else shown.view(bool), tuple(size.tolist()))
    return _transformed(LazyFeatures(view, describer, options).strongest(count), to_image)
