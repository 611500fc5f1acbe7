"""North-up grids on the map, and the way from their pixels to the model's frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from anyview.media.images import Georeferencing, Window
from anyview.reconstruction.georeference.earth import LocalFrame, metres_per_height_unit


@dataclass(frozen=True)
class MapGrid:
    """Square pixels on a model's map.

    A place is (column, row, height in metres), with the centre of the top-left pixel at (0, 0).

    Attributes:
        frame: The model's frame, and the map's CRS.
        left: The easting of the grid's left edge, in the map's unit.
        top: The northing of its top edge.
        resolution: The side of a pixel in metres.
        width: The number of columns.
        height: The number of rows.
    """

    frame: LocalFrame
    left: float
    top: float
    resolution: float
    width: int
    height: int

    @property
    def pixel_size(self) -> float:
        """The side of a pixel in the map's unit."""
        return self.resolution / self.frame.metres_per_map_unit

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def georeferencing(self) -> Georeferencing:
        return Georeferencing(
            self.frame.crs.to_wkt(), (self.left, self.pixel_size, 0, self.top, 0, -self.pixel_size)
        )

    def subdivided(self, factor: int) -> "MapGrid":
        """Return the grid that has `factor` by `factor` pixels for each of this one's."""
        return replace(
            self, resolution=self.resolution / factor, width=self.width * factor, height=self.height * factor
        )

    def cropped(self, window: Window) -> "MapGrid":
        """Return a part of this grid. The window may reach beyond it."""
        left, top = self.left + window.left * self.pixel_size, self.top - window.top * self.pixel_size
        return replace(self, left=left, top=top, width=window.width, height=window.height)

    def tiles(self, side: int) -> Iterator[Window]:
        """Yield squares that cover the grid, row by row. Those at its far edges are cut."""
        for top in range(0, self.height, side):
            for left in range(0, self.width, side):
                yield Window(left, top, left + side, top + side).intersection(self.whole)

    def places(self, enu: np.ndarray) -> np.ndarray:
        """Convert (N, 3) points of the model to places."""
        east, north, height = self.frame.map_from_enu(enu).T
        columns, rows = (east - self.left) / self.pixel_size - 0.5, (self.top - north) / self.pixel_size - 0.5
        return np.column_stack([columns, rows, height * metres_per_height_unit(self.frame.crs)])

    def enu_from_places(self, height: float) -> np.ndarray:
        """Return the 3x4 affine matrix from places near this height to the model's frame.

        It is exact at the grid's middle. The earth's curvature puts it 2 cm off at 500 m from there.
        """
        places = np.array([self.width / 2, self.height / 2, height]) + np.vstack(
            [np.zeros(3), 100 * np.eye(3)]
        )
        on_map = (np.add(places, (0.5, 0.5, 0))) * (
            self.pixel_size,
            -self.pixel_size,
            1 / metres_per_height_unit(self.frame.crs),
        )
        enu = self.frame.enu_from_map(np.add(on_map, (self.left, self.top, 0)))
        linear = (enu[1:] - enu[0]).T / 100
        return np.column_stack([linear, enu[0] - linear @ places[0]])

    def resampled(self, values: np.ndarray, source: "MapGrid") -> np.ndarray:
        """Interpolate an array on another grid at this one's pixels. Its edge is repeated outwards."""
        scale = self.resolution / source.resolution
        shifts = (
            np.array([self.left - source.left, source.top - self.top]) / source.pixel_size + (scale - 1) / 2
        )
        matrix = np.column_stack([scale * np.eye(2), shifts])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            values, matrix, (self.width, self.height), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )


def grown(window: Window, margin: int) -> Window:
    """Return a window with this margin on every side."""
    return Window(window.left - margin, window.top - margin, window.right + margin, window.bottom + margin)


def shifted(window: Window, origin: Window) -> Window:
    """Undo `window.relative_to(origin)`."""
    return Window(
        window.left + origin.left,
        window.top + origin.top,
        window.right + origin.left,
        window.bottom + origin.top,
    )


def scaled(window: Window, factor: int) -> Window:
    """Return the same ground in a grid that is subdivided by this factor."""
    return Window(*(factor * edge for edge in window))


def bounding_window(mask: np.ndarray) -> Window:
    """Return the smallest window that holds a boolean mask's true pixels. It is empty if there are none."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return Window(left, top, left + width, top + height)


def is_empty(window: Window) -> bool:
    return min(window.size) <= 0
