"""From anchors to a correspondence at every pixel: interpolation, and then DIS optical flow."""

from typing import NamedTuple

import cv2
import numpy as np

from anyview.matching.dense.interpolate import interpolate
from anyview.matching.dense.options import DenseOptions, InterpolationOptions, OpticalFlowOptions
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
        ncc: (h, w) of the two images, once they are aligned.
        variance: (h, w) of the two normalised images together, which is low where both are plain.
        shared_detail: (h, w) their covariance in a small window, to which noise adds nothing on average.
        anchor_distances: (h, w) to the nearest anchor.
    """

    positions: np.ndarray
    ncc: np.ndarray
    variance: np.ndarray
    shared_detail: np.ndarray
    anchor_distances: np.ndarray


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
    blurred0 = blur(image0.pixels, flow_options.antialiasing_sigma_px * max(1, 1 / zoom))
    blurred1 = blur(image1.pixels, flow_options.antialiasing_sigma_px * max(1, zoom))
    contrast = flow_options.contrast_sigma_px, flow_options.min_contrast
    normalised0 = normalise_contrast(blurred0, *contrast)
    warped1 = normalise_contrast(sample(blurred1, positions), *contrast)
    ncc = _local_ncc(normalised0, warped1, flow_options)

    if min(normalised0.shape) >= _MIN_DIS_SIDE:
        corrected = sample(positions, pixel_grid(normalised0.shape) + _dis_flow(normalised0, warped1))
        rewarped1 = normalise_contrast(sample(blurred1, corrected), *contrast)
        corrected_ncc = _local_ncc(normalised0, rewarped1, flow_options)
        is_improved = _improved_regions(ncc, corrected_ncc, flow_options)
        positions = np.where(is_improved[..., None], corrected, positions)
        ncc = np.where(is_improved, corrected_ncc, ncc)

    variance = blur(normalised0**2 + warped1**2, flow_options.ncc_sigma_px)
    shared_detail = _covariance(blurred0, sample(blurred1, positions), flow_options.detail_sigma_px)
    return CorrespondenceField(positions, ncc, variance, shared_detail, anchor_distances)


def sample(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return cv2.remap(values, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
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
    flow = sample((node_positions - nodes).astype(np.float32), in_node_grid)
    return flow + in_node_grid * spacing, sample(node_distances.astype(np.float32), in_node_grid)


def normalise_contrast(grey: np.ndarray, sigma: float, min_contrast: float) -> np.ndarray:
    """Subtract the local mean, and divide by the local standard deviation."""
    centred = grey - blur(grey, sigma)
    return centred / np.sqrt(blur(centred**2, sigma) + min_contrast**2)


def _covariance(image0: np.ndarray, image1: np.ndarray, sigma: float) -> np.ndarray:
    mean0 = blur(image0, sigma)
    return blur(image0 * image1, sigma) - mean0 * (mean0 if image1 is image0 else blur(image1, sigma))


def _local_ncc(image0: np.ndarray, image1: np.ndarray, options: OpticalFlowOptions) -> np.ndarray:
    """Return the normalised cross-correlation in a Gaussian window about each pixel."""
    sigma, floor = options.ncc_sigma_px, options.ncc_variance_floor
    variance0, variance1 = (_covariance(image, image, sigma) + floor for image in (image0, image1))
    return _covariance(image0, image1, sigma) / np.sqrt(variance0 * variance1)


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
    return blur(is_improved.astype(np.float32), options.ncc_sigma_px) > options.min_improved_ratio
