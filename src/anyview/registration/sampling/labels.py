"""Telling label images, whose values must not be interpolated, from measurements and photos.

A lens or antialiasing leaves mixed values at an edge, so that it rises over several pixels. Between two
labels there is one step, however small the labels are.
"""

from collections.abc import Iterable

import numpy as np

from anyview.media.images import Image, Window

_PROBE_SIDE_PIXELS = 1024  # of the central square that is examined
_MAX_RAMP_SHARE = 0.05  # of the steps between neighbours, which the next step continues
_MIN_FLAT_SHARE = 0.8  # of the non-zero pixels, which equal their left neighbour


def _central_whole_numbers(image: Image) -> np.ndarray | None:
    """The central pixels, with 0 for missing data, or None if any is a fraction."""
    width, height = image.size
    left, top = (max(0, side // 2 - _PROBE_SIDE_PIXELS // 2) for side in image.size)
    pixels = image.masked(image.read_values(Window(left, top, width - left, height - top))).filled(0)
    return None if pixels.dtype.kind == "f" and not np.array_equal(pixels, np.rint(pixels)) else pixels


def _count_steps(pixels: np.ndarray) -> tuple[int, int]:
    """Count the steps between neighbours, and those of them that the next step continues."""
    steps = ramps = 0
    for lines in (pixels, pixels.swapaxes(0, 1)):
        rises, falls = lines[1:] > lines[:-1], lines[1:] < lines[:-1]
        steps += int(np.count_nonzero(rises | falls))
        ramps += int(np.count_nonzero((rises[1:] & rises[:-1]) | (falls[1:] & falls[:-1])))
    return steps, ramps


def are_clearly_labels(images: Iterable[Image]) -> bool:
    """Tell whether images have palettes, or whole numbers with hard edges. A blank one says nothing."""
    has_edges = False
    for image in images:
        if image.metadata.palette:
            has_edges = True
            continue
        if (pixels := _central_whole_numbers(image)) is None:
            return False
        steps, ramps = _count_steps(pixels)
        if ramps > _MAX_RAMP_SHARE * steps:
            return False
        has_edges |= steps > 0
    return has_edges


def looks_like_labels(image: Image) -> bool:
    """Test less strictly, for an image that was not itself matched: flat patches are enough."""
    if are_clearly_labels([image]):
        return True
    if (pixels := _central_whole_numbers(image)) is None:
        return False
    is_flat, is_foreground = (pixels[:, 1:] == pixels[:, :-1]).all(2), pixels[:, 1:].any(2)
    return bool(is_flat.sum(where=is_foreground) >= _MIN_FLAT_SHARE * is_foreground.sum())
