"""What one camera sees of a surface: where each cell lies in its image, and whether it is hidden."""

from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.images import Window
from anyview.reconstruction.orthophoto.grid import MapGrid
from anyview.reconstruction.orthophoto.options import OrthophotoOptions
from anyview.reconstruction.stereo.views import View, project

# A line of sight ignores this many cells before its end, which only the cell's own slope would fill.
_OWN_CELLS = 3
_RAY_STEP_CELLS = 2  # along a ray, and between the far ends of two
_LOWEST_SLOPE = -1e4


class Sighting(NamedTuple):
    """One image's view of the cells of a grid."""

    normalised_xy: (
        np.ndarray
    )  # (h, w, 2) float32: each cell's place in the image, from 0 to 1 along either side
    costs: (
        np.ndarray
    )  # (h, w) float32: the tangent of the ray's tilt, more near the image's edge; else infinite
    camera_place: np.ndarray  # (3,) the column, row and height of the camera

    def sample(self, pixels: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """Read a copy of the image, of any size, at each cell."""
        return sample_normalised(pixels, self.normalised_xy, interpolation)


def sample_normalised(pixels: np.ndarray, normalised_xy: np.ndarray, interpolation: int) -> np.ndarray:
    """Read an image at (h, w, 2) places that are given as shares of its sides."""
    x, y = (
        normalised_xy[..., axis] * np.float32(side) - np.float32(0.5)
        for axis, side in enumerate(pixels.shape[1::-1])
    )
    return cv2.remap(pixels, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)


def sight(
    view: View, grid: MapGrid, heights: np.ndarray, is_valid: np.ndarray, options: OrthophotoOptions
) -> Sighting:
    """Project a grid's cells at their heights into an image, whose mask at any size is `is_valid`."""
    enu_from_places = grid.enu_from_places(float(heights.mean()))
    camera_place = np.linalg.solve(enu_from_places[:, :3], view.centre - enu_from_places[:, 3])
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (grid.width, grid.height)))
    offsets = [one - np.float32(own) for one, own in zip((columns, rows, heights), camera_place, strict=True)]
    in_camera = cv2.transform(cv2.merge(offsets), view.rotation @ enu_from_places[:, :3])
    size = np.array([view.camera.width, view.camera.height], np.float32)
    normalised_xy = (project(view.camera, in_camera) + np.float32(0.5)) / size

    tangents = grid.resolution * cv2.magnitude(*offsets[:2]) / np.maximum(-offsets[2], np.float32(1e-3))
    from_edge = 0.5 - np.maximum(np.abs(normalised_xy[..., 0] - 0.5), np.abs(normalised_xy[..., 1] - 0.5))
    costs = tangents + np.maximum(1 - from_edge / options.edge_ratio, 0)
    is_seen = (from_edge > 0) & (tangents < np.tan(np.radians(options.max_ray_tilt_deg)))
    if not is_valid.all():
        is_seen &= (
            sample_normalised(cv2.erode(is_valid, np.ones((3, 3))), normalised_xy, cv2.INTER_NEAREST) > 0
        )
    return Sighting(normalised_xy, np.where(is_seen, costs, np.inf).astype(np.float32), camera_place)


def hidden_cells(
    heights: np.ndarray, window: Window, camera_place: np.ndarray, tolerance: float
) -> np.ndarray:
    """Find the cells of a window that the surface hides from a camera.

    The surface is resampled on rays that start below the camera. Along each, the running maximum of the slope
    from the camera to the surface is the horizon, and what lies below the horizon is hidden.

    Args:
        heights: The (H, W) float32 surface, which should reach from the window towards the camera.
        window: The cells to test.
        camera_place: The camera's column and row in `heights`, and its height.
        tolerance: The metres by which a cell may lie below the horizon.
    """
    column, row, camera_height = camera_place.tolist()
    x, y = np.meshgrid(*(np.arange(part.start, part.stop, dtype=np.float32) for part in window.slices[::-1]))
    x, y = x - column, y - row
    towards_window = complex(x.mean(), y.mean()) or 1
    towards_window /= abs(towards_window)
    polar = (x + 1j * y) * towards_window.conjugate()
    radii, angles = np.abs(polar), np.angle(polar)

    greatest = float(radii.max()) + 1
    beyond = np.abs(np.array([column, row]) - np.clip((column, row), 0, heights.shape[::-1]))
    ray_radii = np.arange(max(1, np.hypot(*beyond) - 1), greatest + 1, _RAY_STEP_CELLS, dtype=np.float32)
    num_rays = min(int(np.ptp(angles) * greatest / _RAY_STEP_CELLS) + 2, 2 * sum(window.size))
    ray_angles, angle_step = np.linspace(angles.min(), angles.max() + 1e-6, num_rays, retstep=True)
    samples = (towards_window * np.exp(1j * ray_angles)).astype(np.complex64) * ray_radii[:, None] + complex(
        column, row
    )
    slopes = cv2.remap(
        heights - camera_height, samples.real, samples.imag, cv2.INTER_NEAREST, borderValue=_LOWEST_SLOPE
    )
    horizons = np.maximum.accumulate(slopes / ray_radii[:, None], axis=0)

    in_rays = (
        ((angles - angles.min()) / angle_step).astype(np.float32),
        (radii - ray_radii[0] - _OWN_CELLS) / _RAY_STEP_CELLS,
    )
    horizon = cv2.remap(horizons, *in_rays, cv2.INTER_NEAREST, borderValue=_LOWEST_SLOPE)
    return (radii > _OWN_CELLS) & (camera_height + horizon * radii > heights[window.slices] + tolerance)
