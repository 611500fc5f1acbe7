"""How far each pixel's correspondence can be trusted."""

import cv2
import numpy as np

from anyview.matching.dense.flow import CorrespondenceField, blur, pixel_grid, sample
from anyview.matching.dense.options import ConfidenceOptions
from anyview.media.images import GreyImage

_MIN_PLAIN_SHARE = 0.6  # around a pixel; with less, it lies in a mere gap of a faint texture


def estimate_confidence(
    forward: CorrespondenceField,
    backward: CorrespondenceField,
    zoom: float,
    image0: GreyImage,
    image1: GreyImage,
    options: ConfidenceOptions,
) -> np.ndarray:
    """Return (h, w) float32 confidences from 0 to 1: the support, after a forward-backward consistency check.

    A pixel that is occluded in image 1 does not lead back to where it came from. One that is transparent, or
    lands outside image 1 or on a transparent pixel, has no confidence.
    """
    round_trip = sample(backward.positions, forward.positions)
    errors = np.linalg.norm(round_trip - pixel_grid(round_trip.shape), axis=2) * min(1, zoom)
    consistency = 1 / (1 + (errors / options.forward_backward_error_px) ** 4)
    lands_on_image1 = cv2.remap(_opaque(image1).view(np.uint8), forward.positions, None, cv2.INTER_NEAREST)
    support = _support(forward, options)
    return (support * consistency * lands_on_image1 * _opaque(image0)).astype(np.float32)


def _opaque(image: GreyImage) -> np.ndarray:
    return np.ones(image.pixels.shape, bool) if image.opaque is None else image.opaque


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values - low) / (high - low), 0, 1)


def _support(field: CorrespondenceField, options: ConfidenceOptions) -> np.ndarray:
    """Rate textured pixels mostly by their NCC, and textureless ones by the anchors around them."""
    cell = (field.ncc.size / options.num_cells) ** 0.5
    proximity = np.exp(-((field.anchor_distances / (options.anchor_radius_cells * cell)) ** 2))
    anchoring = options.unanchored_weight + (1 - options.unanchored_weight) * proximity
    photometric = _ramp(field.ncc, *options.ncc_range) * anchoring
    # The NCC's local mean less its standard deviation accepts faint texture, but not an occlusion's rim.
    mean = blur(field.ncc, options.faint_sigma_px)
    spread = np.sqrt(blur((field.ncc - mean) ** 2, options.faint_sigma_px))
    faint = _ramp(mean - spread, *options.faint_ncc_range)
    textureless = np.exp(-field.variance / options.textureless_variance)
    support = np.maximum(photometric, np.maximum(faint, textureless) * proximity)
    return support * _enclosure(field.shared_detail < options.plain_contrast**2, proximity, cell, options)


def _enclosure(
    is_plain: np.ndarray, proximity: np.ndarray, cell: float, options: ConfidenceOptions
) -> np.ndarray:
    """Return 0 on open plain areas such as the sky, and 1 on texture and on plain areas amid anchors.

    Beside a roof, the sky correlates and has anchors near, but only through the roof's edge. A plain wall
    differs in that the plain pixels all around are near anchors too.
    """
    shape = is_plain.shape[::-1]
    weights = np.dstack([is_plain * proximity, is_plain]).astype(np.float32)
    cells = cv2.resize(weights, [max(1, round(side / cell)) for side in shape], interpolation=cv2.INTER_AREA)
    sums = blur(cells, options.enclosure_sigma_cells)
    enclosure = _ramp(cv2.resize(sums[..., 0] / (sums[..., 1] + 1e-6), shape), *options.enclosure_range)
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, [2 * options.edge_reach_px + 1] * 2)
    is_wide = blur(is_plain.astype(np.float32), options.edge_reach_px / 2) > _MIN_PLAIN_SHARE
    return cv2.erode(np.where(is_wide, enclosure, np.float32(1)), reach)
