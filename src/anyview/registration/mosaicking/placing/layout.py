"""Where the images of one connected group lie: false links are rejected, and the rest are adjusted."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from anyview.registration.mosaicking.link import Link, components
from anyview.registration.mosaicking.placing.adjustment import (
    PURE_ROTATION,
    Lens,
    Placed,
    Sizes,
    adjust,
    intrinsics,
    link_errors,
    relative_matrix,
)
from anyview.registration.mosaicking.placing.motion_models import MotionModel
from anyview.registration.mosaicking.placing.spanning_trees import central_image, consensus_layout

# Of an image's longer side, by which a loop may stay open before it is adjusted. A circle's gap is 360
# degrees times the error of the first focal length.
_OPEN_LOOP_RATIO = 0.12
_OPEN_CIRCLE_RATIO = 0.7
_MIN_LOSS_SCALE_PIXELS = 0.3
# After adjustment, links are rejected while their error passes both of these.
_MAX_ERROR_MEDIAN_RATIO = 6.0  # times the median link's error
_MAX_ERROR_SIDE_RATIO = 0.01  # of an image's longer side


class MosaicLayout(NamedTuple):
    kind: str  # the motion model
    placed: Placed
    centre: int  # the index of the image that was held fixed
    errors: np.ndarray  # the median transfer error of each link that was kept, in pixels
    rejected: Sequence[Link] = ()  # the links that the others contradict


def lay_out(links: Sequence[Link], sizes: Sizes, model: MotionModel) -> MosaicLayout:
    """Place the images of a connected graph. `sizes` holds every image's width and height."""
    kind, is_rotation = model.kind, model.kind == PURE_ROTATION
    # On a plane the lens is left out, so that the matrices alone say where each pixel goes.
    lens, side = model.lens if is_rotation else Lens(), float(np.median(np.max(sizes, axis=1)))
    centre, tolerance = central_image(links), side * (_OPEN_CIRCLE_RATIO if is_rotation else _OPEN_LOOP_RATIO)
    relative = [relative_matrix(kind, link, sizes, lens) for link in links]
    placed = consensus_layout(links, relative, sizes, lens, centre, tolerance)
    if is_rotation:
        to_rays = np.linalg.inv(intrinsics([sizes[centre]], lens.focal_ratio)[0])
        placed = placed._replace(
            matrices={index: to_rays @ matrix for index, matrix in placed.matrices.items()}
        )
    kept = list(compress(links, link_errors(links, placed, sizes) < tolerance)) or list(links)
    while True:
        kept = components(kept)[0]
        members = {end for link in kept for end in link.ends}
        centre = centre if centre in members else central_image(kept)
        placed = placed._replace(matrices={index: placed.matrices[index] for index in members})
        errors = link_errors(kept, placed, sizes)
        # While a loop is open, its gap must not pass for an outlier.
        for scale in (errors.max(), None) if errors.max() > _MAX_ERROR_SIDE_RATIO * side else (None,):
            loss_scale = max(2 * np.median(errors) if scale is None else scale, _MIN_LOSS_SCALE_PIXELS)
            placed = adjust(
                kind, kept, sizes, placed, [centre], loss_scale, fits_distortion=bool(lens.distortion)
            )
            errors = link_errors(kept, placed, sizes)
        threshold = max(_MAX_ERROR_MEDIAN_RATIO * np.median(errors), _MAX_ERROR_SIDE_RATIO * side)
        if len(kept) == 1 or errors.max() <= threshold:
            kept_ends = {link.ends for link in kept}
            return MosaicLayout(
                kind, placed, centre, errors, [link for link in links if link.ends not in kept_ends]
            )
        kept = list(compress(kept, errors <= max(threshold, errors.max() / 2)))
