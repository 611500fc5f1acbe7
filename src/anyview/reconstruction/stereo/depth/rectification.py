"""Rectifying a pair on the sphere, which suits any camera model and any motion, forwards included.

Directions get Mercator's coordinates about the baseline. The azimuth names an epipolar plane, and so a row.
Along it, x = asinh(cot θ), where θ is the angle from the baseline. The projection is conformal, so a
small window keeps its shape. A point at distance r from the reference camera satisfies
sinh x0 - sinh x1 = B cosh x0 / r.

The source image is also warped by a plane through the sparse points, so only the parallax about that plane is
searched, and slanted ground looks the same in both images.
"""

from typing import NamedTuple

import cv2
import numpy as np
import pycolmap

from anyview.reconstruction.sparse import pixels_per_radian
from anyview.reconstruction.stereo.options import MatchingOptions
from anyview.reconstruction.stereo.views import View, pixel_rays, project

# The warps are smooth, so they are computed on a grid with this spacing in pixels, and interpolated.
_GRID_SPACING = 8
_NUM_OUTLINE_SAMPLES = 60  # along the longer side of the reference image, to find what the pair shares
_OUTLIER_QUANTILE = 0.01  # of the sparse points' distances, at either end
_MAX_SAMPLES_PER_PIXEL = 1.5  # of the reference image, in the rectified one


class GuidePlane(NamedTuple):
    """A plane in the reference camera's frame, whose inverse distance along a ray is linear in that ray.

    It is cut off at the least and the greatest inverse distance of the sparse points.
    """

    coefficients: np.ndarray
    least: float
    greatest: float

    @classmethod
    def through(cls, points: np.ndarray) -> "GuidePlane":
        """Fit (N, 3) points by least squares."""
        inverse_distances = 1 / np.linalg.norm(points, axis=1)
        least, greatest = np.quantile(inverse_distances, [_OUTLIER_QUANTILE, 1 - _OUTLIER_QUANTILE])
        rays = points * inverse_distances[:, None]
        return cls(
            np.linalg.lstsq(rays, inverse_distances.clip(least, greatest), rcond=None)[0], least, greatest
        )

    def inverse_distances(self, rays: np.ndarray) -> np.ndarray:
        """Return the inverse distance along each of (..., 3) unit rays."""
        return (rays @ self.coefficients).clip(self.least, self.greatest)


class Grid(NamedTuple):
    """A rectified image's pixels. Pixel (i, j) lies at x = left + i / scale and azimuth = top + j / scale."""

    left: float
    top: float
    scale: float
    width: int
    height: int


class Rectification:
    """The geometry of one reference image and one source.

    Args:
        reference: The image whose depth is sought.
        source: The other image.
        points: The (N, 3) sparse points that the reference sees, in its camera's frame.
        options: The thresholds.
    """

    def __init__(self, reference: View, source: View, points: np.ndarray, options: MatchingOptions) -> None:
        to_source = reference.in_camera(source.centre)
        self._baseline = float(np.linalg.norm(to_source))
        along = to_source / self._baseline
        # The azimuth is 0 towards the optical axis, so that its jump at ±π lies outside the image if it can.
        across = np.cross(along, np.array([1e-3, 2e-3, 1]))
        across /= np.linalg.norm(across)
        self._axes = np.array([along, across, np.cross(across, along)])
        self._source_from_reference = source.rotation @ reference.rotation.T
        self._source_camera = source.camera
        self._guide = GuidePlane.through(points)
        self._max_x = float(np.arcsinh(1 / np.tan(np.radians(options.min_epipole_angle_deg))))

    def _coordinates(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return x and the azimuth of (..., 3) directions in the reference camera's frame."""
        along, across, ahead = (rays @ axis for axis in self._axes.astype(rays.dtype))
        return np.arcsinh(along / np.sqrt(across**2 + ahead**2 + 1e-12)), np.arctan2(across, ahead)

    def _rays(self, x: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
        return (
            np.stack([np.sinh(x), np.sin(azimuth), np.cos(azimuth)], -1) / np.cosh(x)[..., None] @ self._axes
        )

    def _source_x(self, x: np.ndarray, inverse_distances: np.ndarray | float) -> np.ndarray:
        return np.arcsinh(np.sinh(x) - self._baseline * inverse_distances * np.cosh(x))

    def _guided_x(self, x: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
        return self._source_x(x, self._guide.inverse_distances(self._rays(x, azimuth)))

    def _is_in_source(self, source_x: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
        camera = self._source_camera
        pixels = project(camera, self._rays(source_x, azimuth) @ self._source_from_reference.T)
        return np.asarray(((pixels > 0) & (pixels < (camera.width, camera.height))).all(-1))

    def shared_grid(self, camera: pycolmap.Camera) -> Grid | None:
        """Return a grid over what the source may see of the reference, about as fine as this camera."""
        step = max(1, max(camera.width, camera.height) // _NUM_OUTLINE_SAMPLES)
        x, azimuth = self._coordinates(
            pixel_rays(camera)[step // 2 :: step, step // 2 :: step].reshape(-1, 3)
        )
        is_shared = np.abs(x) < self._max_x
        depths = np.linspace(self._guide.least, self._guide.greatest, 3)
        is_shared &= np.any([self._is_in_source(self._source_x(x, one), azimuth) for one in depths], axis=0)
        if is_shared.sum() < _NUM_OUTLINE_SAMPLES:
            return None
        x, azimuth = x[is_shared], azimuth[is_shared]
        scale = pixels_per_radian(camera) / float(np.median(np.cosh(x)))
        left, top = float(x.min()) - step / scale, float(azimuth.min()) - step / scale
        size = np.array([np.ptp(x), np.ptp(azimuth)]) + 2 * step / scale
        scale = min(scale, (_MAX_SAMPLES_PER_PIXEL * camera.width * camera.height / size.prod()) ** 0.5)
        return Grid(left, top, float(scale), *np.ceil(scale * size).astype(int).tolist())

    def disparities(self, points: np.ndarray) -> np.ndarray:
        """Return the disparities about the guide, in units of x, of those (N, 3) points that the source sees.

        The last is that of the guide itself, so there is always one.
        """
        x, azimuth = self._coordinates(points)
        source_x = self._source_x(x, 1 / np.linalg.norm(points, axis=1))
        step, guided = 1e-3, self._guided_x(x, azimuth)
        stretch = np.maximum((self._guided_x(x + step, azimuth) - guided) / step, 0.5)
        is_shared = (np.abs(x) < self._max_x) & self._is_in_source(source_x, azimuth)
        return np.append(((guided - source_x) / stretch)[is_shared], 0)

    def warps(self, grid: Grid, reference: pycolmap.Camera, source: pycolmap.Camera) -> "Warps":
        """Compute where each pixel of the grid lies in the images of these two cameras."""
        step = _GRID_SPACING
        # There is one more node on each side, since resizing repeats the outermost.
        columns, rows = (
            (np.arange(side // step + 3) - 0.5) * step - 0.5 for side in (grid.width, grid.height)
        )
        x, azimuth = np.meshgrid(grid.left + columns / grid.scale, grid.top + rows / grid.scale)
        source_x = self._guided_x(x, azimuth)
        nodes = (
            project(reference, self._rays(x, azimuth)),
            project(source, self._rays(source_x, azimuth) @ self._source_from_reference.T),
            source_x.astype(np.float32),
        )
        inner = np.s_[step : step + grid.height, step : step + grid.width]
        return Warps(*(np.ascontiguousarray(cv2.resize(one, None, fx=step, fy=step)[inner]) for one in nodes))

    def inverse_distances(self, grid: Grid, source_x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Triangulate a grid whose pixels match at these x. The second array is the change for one pixel."""
        x = (grid.left + np.arange(grid.width) / grid.scale).astype(np.float32)
        factor = 1 / (np.float32(self._baseline) * np.cosh(x))
        return (np.sinh(x) - np.sinh(source_x)) * factor, np.cosh(source_x) * (
            factor / np.float32(grid.scale)
        )

    def places_in_grid(self, grid: Grid, camera: pycolmap.Camera) -> tuple[np.ndarray, np.ndarray]:
        """Return the column and the row in the grid of each pixel of the reference image."""
        x, azimuth = self._coordinates(pixel_rays(camera))
        x[~(np.abs(x) < self._max_x)] = np.inf
        columns, rows = (x - grid.left) * grid.scale, (azimuth - grid.top) * grid.scale
        return np.minimum(columns, 2 * grid.width).astype(np.float32), np.nan_to_num(rows).astype(np.float32)


class Warps(NamedTuple):
    """For each pixel of a grid, as float32 arrays."""

    in_reference: np.ndarray  # (h, w, 2) its place in the reference image
    in_source: np.ndarray  # (h, w, 2) the place in the source image of the guide plane's point there
    source_x: np.ndarray  # (h, w) the x of that place
