"""A model's metric frame, east-north-up about an origin, and the way from there to a map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj

WGS84 = pyproj.CRS("EPSG:4326")


def _height_unit(crs: pyproj.CRS) -> float:
    """In metres. A map in feet that says nothing of heights has those in feet too."""
    axes = crs.axis_info
    return (
        axes[2].unit_conversion_factor
        if len(axes) > 2
        else axes[0].unit_conversion_factor
        if crs.is_projected
        else 1
    )


def to_degrees(crs: pyproj.CRS, positions: np.ndarray) -> np.ndarray:
    """(N, 3) longitude, latitude and metres. Heights keep their datum, whichever it is."""
    flat = pyproj.Transformer.from_crs(crs.to_2d(), WGS84, always_xy=True)
    return np.column_stack(
        [*flat.transform(*positions[:, :2].T.tolist()), positions[:, 2] * _height_unit(crs)]
    )


def utm_zone(longitude: float, latitude: float) -> pyproj.CRS:
    return pyproj.CRS.from_epsg((32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60)


@dataclass(frozen=True)
class LocalFrame:
    origin: tuple[float, float, float]  # longitude, latitude, height
    crs: pyproj.CRS  # projected, for the point cloud

    @cached_property
    def _from_degrees(self) -> pyproj.Transformer:
        longitude, latitude, height = self.origin
        return pyproj.Transformer.from_pipeline(
            "+proj=pipeline +step +proj=cart +ellps=WGS84 "
            f"+step +proj=topocentric +ellps=WGS84 +lon_0={longitude} +lat_0={latitude} +h_0={height}"
        )

    def local(self, degrees: np.ndarray) -> np.ndarray:
        """An unknown height stays NaN."""
        heights = np.nan_to_num(degrees[:, 2], nan=self.origin[2])
        enu = np.column_stack(
            self._from_degrees.transform(degrees[:, 0].tolist(), degrees[:, 1].tolist(), heights.tolist())
        )
        enu[np.isnan(degrees[:, 2]), 2] = np.nan
        return enu

    def degrees(self, enu: np.ndarray) -> np.ndarray:
        return np.column_stack(
            self._from_degrees.transform(enu[:, 0], enu[:, 1], enu[:, 2], direction="INVERSE")
        )

    def on_map(self, enu: np.ndarray) -> np.ndarray:
        longitudes, latitudes, heights = self.degrees(enu).T
        flat = pyproj.Transformer.from_crs(WGS84, self.crs.to_2d(), always_xy=True)
        return np.column_stack([*flat.transform(longitudes, latitudes), heights / _height_unit(self.crs)])
