"""Telling label images, whose values must not be interpolated, from measurements and photos."""

from dataclasses import dataclass

import numpy as np

from anyview.media.images import Image, Window


@dataclass(frozen=True)
class LabelOptions:
    """When whole numbers are taken for labels."""

    probe_side_pixels: int = 2048  # of the central square that is examined
    min_flat_share: float = 0.8  # of the non-zero pixels, which equal their left neighbour
    max_isolated_share: float = 0.02  # of the pixels at edges, which equal none of their eight neighbours


_OPTIONS = LabelOptions()


def _central_pixels(image: Image) -> np.ndarray:
    width, height = image.size
    left, top = (max(0, side // 2 - _OPTIONS.probe_side_pixels // 2) for side in image.size)
    return image.read_values(Window(left, top, width - left, height - top))


def _is_flat(pixels: np.ndarray) -> bool:
    if pixels.dtype.kind == "f" and not np.array_equal(pixels, np.rint(pixels)):
        return False
    is_flat = (pixels[:, 1:] == pixels[:, :-1]).all(2)
    is_foreground = pixels[:, 1:].any(2)
    return bool(is_flat.sum(where=is_foreground) >= _OPTIONS.min_flat_share * is_foreground.sum())


def _has_hard_edges(pixels: np.ndarray) -> bool:
    """Tell whether edges are free of the mixed values that a lens or antialiasing leaves there."""
    if min(pixels.shape[:2]) < 3:
        return False
    neighbourhoods = np.lib.stride_tricks.sliding_window_view(pixels, (3, 3), (0, 1))
    centres = neighbourhoods[..., 1, 1]
    equal_counts = np.zeros(centres.shape[:2], np.uint8)  # each pixel counts itself too
    for row, column in np.ndindex(3, 3):
        equal_counts += (neighbourhoods[..., row, column] == centres).all(2)
    edge_count = (equal_counts < 9).sum()
    return bool(edge_count and (equal_counts == 1).sum() <= _OPTIONS.max_isolated_share * edge_count)


def looks_like_labels(image: Image) -> bool:
    """Tell whether an image has a palette, or holds whole numbers in flat patches."""
    return bool(image.metadata.palette) or image.dtype == bool or _is_flat(_central_pixels(image))


def is_clearly_labels(image: Image) -> bool:
    """Test more strictly, for an image that is itself matched: a scanned page has flat patches too."""
    if image.metadata.palette:
        return True
    pixels = _central_pixels(image)
    return _is_flat(pixels) and _has_hard_edges(pixels)
