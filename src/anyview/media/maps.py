"""What the georeferencing of two images says about where one lies in the other."""

import math

import numpy as np

from anyview.media.images import Georeferencing, PixelGrid

_GEOCENTRIC = "EPSG:4978"
METRES_PER_DEGREE = 111_320  # along the equator


def is_on_a_map(grid: PixelGrid) -> bool:
    """Whether the grid has both a CRS and a geotransform."""
    return bool(grid.georeferencing and grid.georeferencing.crs and grid.georeferencing.geotransform)


def _crs(grid: PixelGrid) -> str:
    assert grid.georeferencing is not None and grid.georeferencing.crs is not None
    return grid.georeferencing.crs


def _to_map(grid: PixelGrid) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the shift that take a pixel's centre to the map."""
    assert grid.georeferencing is not None
    rows = np.array(grid.georeferencing.geotransform).reshape(2, 3)
    return rows[:, 1:], rows[:, 0] + rows[:, 1:].sum(1) / 2


def _on_map(grid: PixelGrid, points: np.ndarray) -> np.ndarray:
    matrix, shift = _to_map(grid)
    return points @ matrix.T + shift


def _reprojected(places: np.ndarray, source: str, target: str) -> np.ndarray | None:
    """None if no operation leads from one CRS to the other, or the places lie outside the first."""
    if source == target:
        return places
    import rasterio.warp

    from anyview.media.images.formats.gdal import GDAL_ERRORS

    try:
        with rasterio.Env():
            moved = np.column_stack(rasterio.warp.transform(source, target, *places.T))
    except GDAL_ERRORS:
        return None
    return moved if np.isfinite(moved).all() else None


def _claimed_places(moving: PixelGrid, fixed: PixelGrid, points: np.ndarray) -> np.ndarray | None:
    if not (is_on_a_map(moving) and is_on_a_map(fixed)):
        return None
    return _reprojected(_on_map(moving, points), _crs(moving), _crs(fixed))


def claimed_pixels(moving: PixelGrid, fixed: PixelGrid, points: np.ndarray) -> np.ndarray | None:
    """Where georeferencing alone puts (N, 2) pixels of the moving image in the fixed one, if it can."""
    if (places := _claimed_places(moving, fixed, points)) is None:
        return None
    matrix, shift = _to_map(fixed)
    return (places - shift) @ np.linalg.inv(matrix).T


def shift_in_metres(
    moving: PixelGrid, fixed: PixelGrid, here: np.ndarray, there: np.ndarray
) -> tuple[float, float] | None:
    """How far the moving image's georeferencing has to move, if its pixel `here` is the fixed one's `there`.

    The result is east and north along the axes of the fixed image's map, in metres on the ground. It is None
    if the two are not on maps that lead to each other.
    """
    if (claimed := _claimed_places(moving, fixed, here[None])) is None:
        return None
    true = _on_map(fixed, there[None])[0]
    east, north = (true - claimed[0]) * _ground_metres(_crs(fixed), true)
    return float(east), float(north)


def _ground_metres(wkt: str, place: np.ndarray) -> np.ndarray:
    """The length on the ground of one unit of each axis. Web Mercator's is half a metre at 60 degrees."""
    import rasterio

    crs = rasterio.CRS.from_wkt(wkt)
    step = 1 / METRES_PER_DEGREE if crs.is_geographic else 1.0
    places = np.array([*place, 0]) + step * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
    if (in_space := _reprojected(places, wkt, _GEOCENTRIC)) is not None:
        return np.linalg.norm(in_space[1:] - in_space[0], axis=1) / step
    if crs.is_geographic:
        return METRES_PER_DEGREE * np.array([math.cos(math.radians(place[1])), 1])
    return np.full(2, crs.units_factor[1])  # a site's own grid, which is tied to no datum


def shifted_georeferencing(place: Georeferencing, left: float, top: float) -> Georeferencing:
    """The same map, for an image whose top-left pixel is this one of the original."""
    assert place.geotransform is not None
    rows = np.array(place.geotransform).reshape(2, 3)
    rows[:, 0] += rows[:, 1:] @ (left, top)
    return Georeferencing(place.crs, tuple(rows.ravel().tolist()))
