"""Conversions between a model's local east-north-up (ENU) frame, geodetic coordinates and a map.

Geodetic coordinates are (N, 3) arrays of WGS 84 longitude and latitude in degrees, and height in metres.
Heights keep the datum that they came with: no geoid is applied.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj

WGS84 = pyproj.CRS("EPSG:4326")
NUM_UTM_ZONES = 60
_MAX_IGNORED_SCALE_ERROR = 0.01  # a survey's grid has less, and its pixels should stay round numbers


def metres_per_height_unit(crs: pyproj.CRS) -> float:
    """Return the metres in a unit of height. A map in feet that states no such unit has heights in feet."""
    axes = crs.axis_info
    if len(axes) > 2:
        return axes[2].unit_conversion_factor
    return axes[0].unit_conversion_factor if crs.is_projected else 1


def to_geodetic(crs: pyproj.CRS, positions: np.ndarray) -> np.ndarray:
    """Convert (N, 3) positions, east or longitude first. Those that the CRS cannot hold become infinite."""
    transformer = pyproj.Transformer.from_crs(crs.to_2d(), WGS84, always_xy=True)
    longitudes, latitudes = transformer.transform(*positions[:, :2].T.tolist())
    return np.column_stack([longitudes, latitudes, positions[:, 2] * metres_per_height_unit(crs)])


def utm_crs(zone: int, *, is_north: bool) -> pyproj.CRS:
    """Return a UTM zone, from 1 to 60, on WGS 84."""
    return pyproj.CRS.from_epsg((32600 if is_north else 32700) + zone)


def utm_crs_at(longitude: float, latitude: float) -> pyproj.CRS:
    """Return the UTM zone that holds a position."""
    zone = int((longitude + 180) // (360 / NUM_UTM_ZONES)) % NUM_UTM_ZONES + 1
    return utm_crs(zone, is_north=latitude >= 0)


@dataclass(frozen=True)
class LocalFrame:
    """A topocentric east-north-up frame in metres.

    Attributes:
        origin: The longitude, latitude and height of its origin.
        crs: The projected CRS in which the model's point cloud is written.
    """

    origin: tuple[float, float, float]
    crs: pyproj.CRS

    @cached_property
    def _topocentric(self) -> pyproj.Transformer:
        longitude, latitude, height = self.origin
        return pyproj.Transformer.from_pipeline(
            "+proj=pipeline +step +proj=cart +ellps=WGS84 "
            f"+step +proj=topocentric +ellps=WGS84 +lon_0={longitude} +lat_0={latitude} +h_0={height}"
        )

    def enu_from_geodetic(self, geodetic: np.ndarray) -> np.ndarray:
        """Convert geodetic coordinates to this frame. An unknown height is NaN in both."""
        longitudes, latitudes, heights = geodetic.T
        known_heights = np.nan_to_num(heights, nan=self.origin[2])
        enu = np.column_stack(
            self._topocentric.transform(longitudes.tolist(), latitudes.tolist(), known_heights.tolist())
        )
        enu[np.isnan(heights), 2] = np.nan
        return enu

    def geodetic_from_enu(self, enu: np.ndarray) -> np.ndarray:
        """Convert (N, 3) points in this frame to geodetic coordinates."""
        east, north, up = enu.T
        return np.column_stack(self._topocentric.transform(east, north, up, direction="INVERSE"))

    @cached_property
    def _projection(self) -> pyproj.Transformer:
        return pyproj.Transformer.from_crs(WGS84, self.crs.to_2d(), always_xy=True)

    @cached_property
    def metres_per_map_unit(self) -> float:
        """The length on the ground of the map's unit. Web Mercator's is half a metre at 60 degrees."""
        nominal = self.crs.axis_info[0].unit_conversion_factor
        start, end = self.map_from_enu(np.array([[0.0, 0, 0], [1, 0, 0]]))[:, :2]
        actual = 1 / float(np.linalg.norm(end - start))
        return nominal if abs(actual / nominal - 1) < _MAX_IGNORED_SCALE_ERROR else actual

    def enu_from_map(self, positions: np.ndarray) -> np.ndarray:
        """Convert (N, 3) eastings, northings and heights, in the units of `crs`, to this frame."""
        longitudes, latitudes = self._projection.transform(
            positions[:, 0], positions[:, 1], direction="INVERSE"
        )
        heights = positions[:, 2] * metres_per_height_unit(self.crs)
        return self.enu_from_geodetic(np.column_stack([longitudes, latitudes, heights]))

    def map_from_enu(self, enu: np.ndarray) -> np.ndarray:
        """Convert (N, 3) points in this frame to easting, northing and height, in the units of `crs`."""
        longitudes, latitudes, heights = self.geodetic_from_enu(enu).T
        eastings, northings = self._projection.transform(longitudes, latitudes)
        return np.column_stack([eastings, northings, heights / metres_per_height_unit(self.crs)])
