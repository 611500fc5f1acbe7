"""Keypoints from simulated slanted views, for changes of viewpoint past what the descriptor bears."""

import math

import cv2
import numpy as np

from anyview.matching.matches import Matches
from anyview.matching.photo import FIRST_KEYPOINTS, Described, Photo
from anyview.media import GreyPicture

_MAX_TURNED_PIXELS = 16_000_000
_TILT, _DIRECTIONS, _KEYPOINTS_A_VIEW = 4.0, 8, 448
_MAX_TILT = 12.0


def tilted_all_round(photo: Photo, limit: int) -> Described:
    """The strongest keypoints of the picture as it is, and of one slanted view in each direction."""
    directions = (math.pi * step / _DIRECTIONS for step in range(_DIRECTIONS))
    views = (tilted_keypoints(photo, _TILT, angle, min(limit, _KEYPOINTS_A_VIEW)) for angle in directions)
    return sum(views, photo.strongest(min(limit, FIRST_KEYPOINTS)))


def slants_of(matches: Matches) -> list[tuple[float, float]]:
    """For each picture, the tilt and direction that leave only a turn and a zoom between the two.

    Along each axis of the matches' map, the picture that shows more detail is the one squeezed.
    """
    axes1, (longer, shorter), axes0 = np.linalg.svd(np.median(matches.maps, axis=0))
    longer, shorter = max(longer, 1e-6), max(shorter, 1e-6)
    tilts = min(longer, 1) / min(shorter, 1), max(longer, 1) / max(shorter, 1)
    return [
        (float(min(tilt, _MAX_TILT)), math.atan2(y, x))
        for tilt, (x, y) in zip(tilts, (axes0[1], axes1[:, 0]), strict=True)
    ]


def tilted_keypoints(photo: Photo, tilt: float, direction: float, count: int) -> Described:
    """Detect and describe in the picture squeezed by `tilt` along `direction` (radians).

    Points and frames come back in the photo's own pixels.
    """
    pixels, opaque, _ = photo.picture
    height, width = pixels.shape
    cos, sin = np.cos(direction), np.sin(direction)
    turn = np.array([[cos, sin], [-sin, cos]])
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn.T
    origin, turned_size = corners.min(0), np.ceil(np.ptp(corners, axis=0)).astype(int)
    if turned_size.prod() > _MAX_TURNED_PIXELS:  # a long strip set diagonally: nearly all empty
        return photo.strongest(0)
    size = (max(1, round(turned_size[0] / tilt)), int(turned_size[1]))
    warp = np.column_stack([turn, -origin])
    turned = cv2.warpAffine(pixels, warp, turned_size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    squeezed = cv2.resize(turned, size, interpolation=cv2.INTER_AREA)

    squeeze = turned_size / size
    back = turn.T * squeeze
    offset = turn.T @ (origin + (squeeze - 1) / 2)
    shown: np.ndarray = np.ones(pixels.shape, np.uint8) if opaque is None else opaque.view(np.uint8)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    shown = cv2.warpAffine(shown, np.column_stack([back, offset]), size, flags=flags)

    found = Photo(GreyPicture(squeezed, shown > 0, size), photo.describer).strongest(count)
    to_photo = photo.tensor(back)
    return found._replace(
        points=found.points @ to_photo.T + photo.tensor(offset), frames=to_photo @ found.frames
    )
