"""Drawings of images, and of what matching and registration return."""

import math

import cv2
import numpy as np
from matplotlib.figure import Figure

from anyview.matching.dense.flow import pixel_grid
from anyview.matching.dense.result import DenseResult
from anyview.matching.extraction import Features
from anyview.matching.result import MatchResult
from anyview.media.images import Image, read_preview
from anyview.registration.alignment import Alignment
from anyview.registration.geometry.transforms import transform_points
from anyview.registration.sets.joined import Joined
from anyview.report.flow import flow_colours, sampled_flow
from anyview.report.matches import draw_matches
from anyview.report.overlay import GreyPair, draw_mosaic_layout, overlaid

_MAX_SIDE = 1000  # pixels
_MAX_PIXELS_READ = 50_000_000  # to read more would make the user wait for a picture that nobody asked for
_KEYPOINTS_DRAWN = 500


def draw_image(image: Image) -> np.ndarray | None:
    return read_preview(image, _MAX_SIDE).pixels if math.prod(image.size) <= _MAX_PIXELS_READ else None


def draw_features(features: Features) -> np.ndarray:
    """Circle the strongest keypoints, each at twice its scale."""
    pixels = read_preview(features._features.image.pixels, _MAX_SIDE).pixels
    factor = pixels.shape[1] / features.image_size[0]
    for point, scale in zip(features.keypoints[:_KEYPOINTS_DRAWN], features.scales, strict=False):
        centre = np.rint((point + 0.5) * factor - 0.5).astype(int).tolist()
        cv2.circle(pixels, centre, max(2, round(2 * scale * factor)), (255, 220, 0), 1, cv2.LINE_AA)
    return pixels


def draw_match(result: MatchResult) -> Figure | None:
    if result.thumbnails is None:
        return None
    return draw_matches([one.preview() for one in result.thumbnails], result)


def draw_flow(result: DenseResult) -> np.ndarray | None:
    return flow_colours(sampled_flow(result, _MAX_SIDE)) if result.verified else None


def draw_alignment(alignment: Alignment) -> np.ndarray | None:
    if alignment.thumbnails is None or not alignment.verified:
        return None
    moving, fixed = (one.preview() for one in alignment.thumbnails)
    to_moving, to_fixed = (np.divide(one.pixels.shape[1::-1], one.size) for one in (moving, fixed))
    grid = pixel_grid(fixed.pixels.shape)
    places = (alignment.unmap(((grid + 0.5) / to_fixed - 0.5).reshape(-1, 2)) + 0.5) * to_moving - 0.5
    places = np.nan_to_num(places, nan=-2).reshape(grid.shape).astype(np.float32)
    moving_grey, fixed_grey = (one.pixels[..., 0] / np.float32(255) for one in (moving, fixed))
    warped = cv2.remap(moving_grey, places, None, cv2.INTER_LINEAR, borderValue=math.nan)
    return overlaid(GreyPair(warped, fixed_grey), alignment.support_mask)


def draw_joined(joined: Joined) -> Figure | np.ndarray | None:
    """Show the job's own illustration, or else its image, or else how a stack's frames moved."""
    if joined.illustration is not None and joined.illustration.is_file():
        return read_preview(joined.illustration, _MAX_SIDE).pixels
    if isinstance(joined.pixels, np.ndarray):
        return read_preview(draw_mosaic_layout(joined.pixels, {}), _MAX_SIDE).pixels
    if joined.transform is None or joined.pixels is not None:
        return None
    shifts = [
        (np.nan, np.nan) if matrix is None else transform_points(matrix, np.zeros((1, 2)))[0]
        for matrix in joined.matrices.values()
    ]
    figure = Figure(figsize=(8, 3))
    axes = figure.add_subplot(xlabel="Frame", ylabel="Shift of the top-left corner (px)")
    axes.plot(np.array(shifts), ".-", label=["x", "y"])
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.legend()
    return figure
