"""From scattered matches to a correspondence at every pixel, and how far to trust it."""

from typing import NamedTuple

import cv2
import numpy as np

from anyview.matching.dense.interpolate import interpolate
from anyview.matching.dense.options import DenseOptions
from anyview.matching.matches import Matches
from anyview.media.images import GreyImage

_MIN_FLOW_SIDE = 32  # OpenCV's DIS refuses less


class Field(NamedTuple):
    places: np.ndarray  # (h, w, 2) in the other picture's working pixels
    support: np.ndarray  # (h, w) from 0 to 1: near an anchor, or alike in both pictures


def pixel_grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in shape[1::-1])))


def look_up(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(values, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _smooth(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _local_contrast(grey: np.ndarray, options: DenseOptions) -> np.ndarray:
    centred = grey - _smooth(grey, 2 * options.window)
    return centred / np.sqrt(_smooth(centred**2, 2 * options.window) + options.flat**2)


def _likeness(a: np.ndarray, b: np.ndarray, window: float) -> np.ndarray:
    """Correlation about each pixel, which fades to 0 where there is nothing to see."""
    mean_a, mean_b = _smooth(a, window), _smooth(b, window)
    spread_a, spread_b = _smooth(a * a, window) - mean_a**2, _smooth(b * b, window) - mean_b**2
    return (_smooth(a * b, window) - mean_a * mean_b) / np.sqrt((spread_a + 0.02) * (spread_b + 0.02))


def field(anchors: Matches, picture0: GreyImage, picture1: GreyImage, options: DenseOptions) -> Field:
    """The anchors warp picture 1 onto picture 0, where plain optical flow can find what is left."""
    height, width = picture0.pixels.shape
    step = max(2, round((height * width / options.nodes) ** 0.5))
    nodes = pixel_grid(((height - 1) // step + 2, (width - 1) // step + 2)) * step
    between = pixel_grid((height, width)) / step
    at_nodes, gaps = interpolate(anchors, nodes, options)
    places = look_up((at_nodes - nodes).astype(np.float32), between) + between * step
    distance = look_up(gaps.astype(np.float32), between)
    zoom = float(np.median(anchors.zooms))
    here = _local_contrast(_smooth(picture0.pixels, 0.6 * max(1, 1 / zoom)), options)
    source = _smooth(picture1.pixels, 0.6 * max(1, zoom))
    there = _local_contrast(look_up(source, places), options)
    likeness = _likeness(here, there, options.window)
    if min(here.shape) >= _MIN_FLOW_SIDE:
        optical = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        optical.setFinestScale(0)
        eight_bit = (np.clip(128 + 45 * grey, 0, 255).astype(np.uint8) for grey in (here, there))
        moved = look_up(places, pixel_grid(here.shape) + optical.calc(*eight_bit, None))  # type: ignore[call-overload]
        moved_likeness = _likeness(here, _local_contrast(look_up(source, moved), options), options.window)
        is_better = (
            (moved_likeness > likeness + options.gain_needed) & (likeness < 0.7) & (moved_likeness > 0.7)
        )
        is_better = _smooth(is_better.astype(np.float32), options.window) > 0.4
        places = np.where(is_better[..., None], moved, places)
        likeness = np.where(is_better, moved_likeness, likeness)
    spacing = (here.size / 4000) ** 0.5
    is_flat = np.exp(-_smooth(here**2 + there**2, options.window) / 0.3)
    nearness = np.exp(-((distance / (2 * spacing)) ** 2))
    alike = np.clip((likeness - 0.25) / 0.45, 0, 1)
    return Field(places, np.maximum(alike * (0.4 + 0.6 * nearness), is_flat * nearness))


def confidence(
    forward: Field, backward: Field, zoom: float, pictures: tuple[GreyImage, ...], options: DenseOptions
) -> np.ndarray:
    """(h, w) from 0 to 1. What is hidden in the other picture does not lead back to where it came from."""
    returned = look_up(backward.places, forward.places)
    miss = np.linalg.norm(returned - pixel_grid(returned.shape), axis=2) * min(1, zoom)
    trust = forward.support / (1 + (miss / (1.5 * options.residual)) ** 4)
    opaque0, opaque1 = (np.ones(p.pixels.shape, bool) if p.opaque is None else p.opaque for p in pictures)
    lands = cv2.remap(opaque1.view(np.uint8), forward.places, None, cv2.INTER_NEAREST)
    return (trust * lands * opaque0).astype(np.float32)
