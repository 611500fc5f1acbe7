"""Writing a georeferenced model for a GIS: its origin, its cameras as GeoJSON, and its points as LAS."""

import datetime
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import laspy
import numpy as np
import pyproj
from laspy.vlrs.known import WktCoordinateSystemVlr

from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.sparse import SparseModel

GEOREFERENCE = "georeference.json"
_CAMERAS = "cameras.geojson"
_POINTS = "points.las"
FILES = (GEOREFERENCE, _CAMERAS, _POINTS)
_GEOREFERENCE_VERSION = 1
# LAS stores a coordinate as a 32-bit number of these steps, in the map's unit, from an offset.
_LAS_SCALE = 0.001
_LAS_MAX_DISTANCE = _LAS_SCALE * 2**31
_UINT8_TO_UINT16 = 257


def numbered_name(name: str, index: int) -> str:
    """Return a file's name for the model in sparse/`index`: points.ply for 0, points-1.ply for 1."""
    return name.replace(".", f"-{index}.") if index else name


def write_maps(
    folder: Path, index: int, model: SparseModel, colours: np.ndarray, names: Sequence[str], frame: LocalFrame
) -> None:
    """Write georeference.json, cameras.geojson and points.las.

    Args:
        folder: The folder to write them in, which exists.
        index: The model's number in sparse/, which numbers these files too.
        model: The model, in the local frame.
        colours: Its points' (P, 3) uint8 RGB colours.
        names: The name of every image.
        frame: The model's east-north-up frame.
    """
    _write_georeference(folder / numbered_name(GEOREFERENCE, index), index, frame)
    _write_cameras(folder / numbered_name(_CAMERAS, index), model, names, frame)
    _write_points(folder / numbered_name(_POINTS, index), model.xyz, colours, frame)


def _write_georeference(path: Path, index: int, frame: LocalFrame) -> None:
    longitude, latitude, height = frame.origin
    record = {
        "version": _GEOREFERENCE_VERSION,
        "model": f"sparse/{index}",
        "axes": "east, north, up, in metres",
        "origin": {"longitude": longitude, "latitude": latitude, "height": height},
        "crs": frame.crs.to_string(),
    }
    path.write_text(json.dumps(record, indent=1))


def _write_cameras(path: Path, model: SparseModel, names: Sequence[str], frame: LocalFrame) -> None:
    positions = frame.geodetic_from_enu(model.centres()).tolist()
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": position},
            "properties": {"name": names[image]},
        }
        for image, position in zip(model.poses, positions, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _write_points(path: Path, xyz: np.ndarray, colours: np.ndarray, frame: LocalFrame) -> None:
    write_las(path, [(frame.map_from_enu(xyz), colours)], frame, np.median(xyz, axis=0))


def write_las(
    path: Path, chunks: Iterable[tuple[np.ndarray, np.ndarray]], frame: LocalFrame, middle: np.ndarray
) -> None:
    """Write a coloured cloud as LAS 1.4 or, if the name ends in .laz, compressed.

    Args:
        path: The file.
        chunks: (N, 3) positions on the map, each with their (N, 3) uint8 RGB colours.
        frame: The model's frame, whose CRS they are in.
        middle: A (3,) point of the model near the cloud.
    """
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.offsets = frame.map_from_enu(middle[None])[0].round()
    header.scales = np.full(3, _LAS_SCALE)
    header.generating_software = "anyview"
    header.creation_date = datetime.date.today()
    header.vlrs.append(WktCoordinateSystemVlr(_las_wkt(frame.crs)))
    header.global_encoding.wkt = True
    with laspy.open(path, "w", header=header) as writer:
        for positions, colours in chunks:
            is_in_range = (np.abs(positions - header.offsets) < _LAS_MAX_DISTANCE).all(1)
            points = laspy.ScaleAwarePointRecord.zeros(is_in_range.sum(), header=header)
            points.x, points.y, points.z = positions[is_in_range].T
            points.red, points.green, points.blue = (
                colours[is_in_range].astype(np.uint16) * _UINT8_TO_UINT16
            ).T
            points.return_number = points.number_of_returns = np.ones(len(points), np.uint8)
            writer.write_points(points)


def _las_wkt(crs: pyproj.CRS) -> str:
    """LAS 1.4 asks for the first version of WKT, which cannot hold every system."""
    try:
        return crs.to_wkt("WKT1_GDAL")
    except pyproj.exceptions.CRSError:
        return crs.to_wkt()
