"""Keypoints from simulated slanted views, for changes of viewpoint past what the descriptor bears."""

import math

import cv2
import numpy as np

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.network.describer import Describer
from anyview.matching.options import FeatureOptions, Tilts
from anyview.media.images import GreyImage, shrunk_grey

_MAX_ROTATED_PIXELS = 16_000_000


def tilted_all_round(
    picture: GreyImage, describer: Describer, tilts: Tilts, options: FeatureOptions
) -> Described:
    """The strongest keypoints of one slanted view in each direction."""
    small = shrunk_grey(picture, math.sqrt(picture.pixels.size / tilts.pixels))
    slants = (
        (options.tilt, math.pi * step / options.tilt_directions) for step in range(options.tilt_directions)
    )
    first, *others = (tilted_keypoints(small, describer, slant, tilts.keypoints, options) for slant in slants)
    return _carried(sum(others, first), small.to_full_size[:2])


def _carried(found: Described, affine: np.ndarray) -> Described:
    affine = affine.astype(np.float32)
    return found._replace(
        points=found.points @ affine[:, :2].T + affine[:, 2], frames=affine[:, :2] @ found.frames
    )


def slants_of(matches: Matches, options: FeatureOptions) -> list[tuple[float, float]]:
    """For each picture, the tilt and direction that leave only a rotation and a zoom between the two.

    Along each axis of the matches' map, the picture that shows more detail is the one squeezed.
    """
    axes1, (longer, shorter), axes0 = np.linalg.svd(np.median(matches.maps, axis=0))
    longer, shorter = max(longer, 1e-6), max(shorter, 1e-6)
    tilts = min(longer, 1) / min(shorter, 1), max(longer, 1) / max(shorter, 1)
    return [
        (float(min(tilt, options.max_tilt)), math.atan2(y, x))
        for tilt, (x, y) in zip(tilts, (axes0[1], axes1[:, 0]), strict=True)
    ]


def tilted_keypoints(
    picture: GreyImage,
    describer: Describer,
    slant: tuple[float, float],
    count: int,
    options: FeatureOptions,
) -> Described:
    """Detect and describe in the picture squeezed by a tilt along a direction (radians).

    Points and frames come back in the picture's own pixels.
    """
    (pixels, opaque, _), (tilt, direction) = picture, slant
    height, width = pixels.shape
    cos, sin = np.cos(direction), np.sin(direction)
    rotation = np.array([[cos, sin], [-sin, cos]])
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ rotation.T
    origin, rotated_size = corners.min(0), np.ceil(np.ptp(corners, axis=0)).astype(int)
    if rotated_size.prod() > _MAX_ROTATED_PIXELS:  # a long strip set diagonally: nearly all empty
        return LazyFeatures(GreyImage(pixels[:1, :1], None, (1, 1)), describer).strongest(0)
    size = (max(1, round(rotated_size[0] / tilt)), int(rotated_size[1]))
    warp = np.column_stack([rotation, -origin])
    rotated = cv2.warpAffine(pixels, warp, rotated_size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    squeezed = cv2.resize(rotated, size, interpolation=cv2.INTER_AREA)

    squeeze = rotated_size / size
    back = rotation.T * squeeze
    offset = rotation.T @ (origin + (squeeze - 1) / 2)
    shown: np.ndarray = np.ones(pixels.shape, np.uint8) if opaque is None else opaque.view(np.uint8)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    shown = cv2.warpAffine(shown, np.column_stack([back, offset]), size, flags=flags)

    found = LazyFeatures(GreyImage(squeezed, shown > 0, size), describer, options).strongest(count)
    return _carried(found, np.column_stack([back, offset]))
