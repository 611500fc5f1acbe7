"""From anchors to a correspondence at every pixel: interpolation, DIS optical flow, and confidence."""

from typing import NamedTuple

import cv2
import numpy as np

from anyview.matching.dense.interpolate import interpolate
from anyview.matching.dense.options import (
    ConfidenceOptions,
    DenseOptions,
    InterpolationOptions,
    OpticalFlowOptions,
)
from anyview.matching.matches import Matches
from anyview.media.images import GreyImage

# OpenCV's DIS refuses an image with a shorter side.
_MIN_DIS_SIDE = 32
# DIS takes 8-bit images, in which one standard deviation of a normalised image spans this many grey levels.
_GREY_LEVELS_PER_STD = 45


class CorrespondenceField(NamedTuple):
    """The match of every working pixel of one image.

    Attributes:
        positions: (h, w, 2) working pixels of the other image.
        support: (h, w) from 0 to 1. It is high where the images correlate, or are plain near an anchor.
    """

    positions: np.ndarray
    support: np.ndarray


def pixel_grid(shape: tuple[int, ...]) -> np.ndarray:
    """Return the (h, w, 2) float32 coordinates (x, y) of the pixels of an array of this shape."""
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in shape[1::-1])))


def estimate_field(
    anchors: Matches, image0: GreyImage, image1: GreyImage, options: DenseOptions
) -> CorrespondenceField:
    """Match every pixel of image 0.

    The interpolated anchors warp image 1 onto image 0. That removes rotation and zoom, so that plain optical
    flow can find the motion that is left.
    """
    flow_options = options.optical_flow
    positions, anchor_distances = _interpolate_to_pixels(anchors, image0.pixels.shape, options.interpolation)
    zoom = float(np.median(anchors.zooms))
    blurred0 = _blur(image0.pixels, flow_options.antialiasing_sigma_px * max(1, 1 / zoom))
    blurred1 = _blur(image1.pixels, flow_options.antialiasing_sigma_px * max(1, zoom))
    normalised0 = _normalise_contrast(blurred0, flow_options)
    warped1 = _normalise_contrast(_sample(blurred1, positions), flow_options)
    ncc = _local_ncc(normalised0, warped1, flow_options)

    if min(normalised0.shape) >= _MIN_DIS_SIDE:
        corrected = _sample(positions, pixel_grid(normalised0.shape) + _dis_flow(normalised0, warped1))
        rewarped1 = _normalise_contrast(_sample(blurred1, corrected), flow_options)
        corrected_ncc = _local_ncc(normalised0, rewarped1, flow_options)
        is_improved = _improved_regions(ncc, corrected_ncc, flow_options)
        positions = np.where(is_improved[..., None], corrected, positions)
        ncc = np.where(is_improved, corrected_ncc, ncc)

    variance = _blur(normalised0**2 + warped1**2, flow_options.ncc_sigma_px)
    return CorrespondenceField(positions, _support(ncc, variance, anchor_distances, options.confidence))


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
    round_trip = _sample(backward.positions, forward.positions)
    errors = np.linalg.norm(round_trip - pixel_grid(round_trip.shape), axis=2) * min(1, zoom)
    confidence = forward.support / (1 + (errors / options.forward_backward_error_px) ** 4)
    lands_on_image1 = cv2.remap(_opaque(image1).view(np.uint8), forward.positions, None, cv2.INTER_NEAREST)
    return (confidence * lands_on_image1 * _opaque(image0)).astype(np.float32)


def _opaque(image: GreyImage) -> np.ndarray:
    return np.ones(image.pixels.shape, bool) if image.opaque is None else image.opaque


def _sample(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return cv2.remap(values, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _interpolate_to_pixels(
    anchors: Matches, shape: tuple[int, ...], options: InterpolationOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Run `interpolate` on a coarse grid of nodes, and enlarge both of its results bilinearly."""
    height, width = shape
    spacing = max(options.min_node_spacing_px, round((height * width / options.num_nodes) ** 0.5))
    nodes = pixel_grid(((height - 1) // spacing + 2, (width - 1) // spacing + 2)) * spacing
    node_positions, node_distances = interpolate(anchors, nodes, options)
    in_node_grid = pixel_grid(shape) / spacing
    flow = _sample((node_positions - nodes).astype(np.float32), in_node_grid)
    return flow + in_node_grid * spacing, _sample(node_distances.astype(np.float32), in_node_grid)


def _normalise_contrast(grey: np.ndarray, options: OpticalFlowOptions) -> np.ndarray:
    """Subtract the local mean, and divide by the local standard deviation."""
    centred = grey - _blur(grey, options.contrast_sigma_px)
    return centred / np.sqrt(_blur(centred**2, options.contrast_sigma_px) + options.min_contrast**2)


def _local_ncc(image0: np.ndarray, image1: np.ndarray, options: OpticalFlowOptions) -> np.ndarray:
    """Return the normalised cross-correlation in a Gaussian window about each pixel."""
    sigma, floor = options.ncc_sigma_px, options.ncc_variance_floor
    mean0, mean1 = _blur(image0, sigma), _blur(image1, sigma)
    variance0 = _blur(image0 * image0, sigma) - mean0**2
    variance1 = _blur(image1 * image1, sigma) - mean1**2
    covariance = _blur(image0 * image1, sigma) - mean0 * mean1
    return covariance / np.sqrt((variance0 + floor) * (variance1 + floor))


def _dis_flow(normalised0: np.ndarray, normalised1: np.ndarray) -> np.ndarray:
    """Return the (h, w, 2) optical flow by Dense Inverse Search (Kroeger et al., 2016)."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)
    grey0, grey1 = (
        np.clip(128 + _GREY_LEVELS_PER_STD * image, 0, 255).astype(np.uint8)
        for image in (normalised0, normalised1)
    )
    return dis.calc(grey0, grey1, None)  # type: ignore[call-overload]


def _improved_regions(ncc: np.ndarray, corrected_ncc: np.ndarray, options: OpticalFlowOptions) -> np.ndarray:
    """Return a mask of the regions in which optical flow turned a poor correlation into a good one."""
    becomes_good = (ncc < options.good_ncc) & (corrected_ncc > options.good_ncc)
    is_improved = becomes_good & (corrected_ncc > ncc + options.min_ncc_gain)
    return _blur(is_improved.astype(np.float32), options.ncc_sigma_px) > options.min_improved_ratio


def _support(
    ncc: np.ndarray, variance: np.ndarray, anchor_distances: np.ndarray, options: ConfidenceOptions
) -> np.ndarray:
    """Rate textured pixels mostly by their NCC, and textureless ones by their distance from an anchor."""
    anchor_radius = options.anchor_radius_cells * (ncc.size / options.num_cells) ** 0.5
    proximity = np.exp(-((anchor_distances / anchor_radius) ** 2))
    photometric = np.clip((ncc - options.min_ncc) / options.ncc_range, 0, 1)
    anchoring = options.unanchored_weight + (1 - options.unanchored_weight) * proximity
    textureless = np.exp(-variance / options.textureless_variance)
    return np.maximum(photometric * anchoring, textureless * proximity)
