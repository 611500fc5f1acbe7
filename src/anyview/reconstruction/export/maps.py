"""What a GIS opens of a georeferenced model."""

import datetime
import json
from collections.abc import Sequence
from pathlib import Path

import laspy
import numpy as np

from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.sparse import SparseModel

GEOREFERENCE = "georeference.json"
FILES = (GEOREFERENCE, "cameras.geojson", "points.las")
_VERSION = 1
_STEP = 0.001  # of the map's unit; LAS stores whole numbers of steps


def numbered_name(name: str, index: int) -> str:
    """The file's name for the model in sparse/`index`."""
    return name.replace(".", f"-{index}.") if index else name


def write_maps(
    folder: Path, index: int, model: SparseModel, colours: np.ndarray, names: Sequence[str], frame: LocalFrame
) -> None:
    description, cameras, cloud = (folder / numbered_name(name, index) for name in FILES)
    origin = dict(zip(("longitude", "latitude", "height"), frame.origin, strict=True))
    about = {"version": _VERSION, "model": f"sparse/{index}", "axes": "east, north, up, in metres"}
    description.write_text(json.dumps(about | {"origin": origin, "crs": frame.crs.to_string()}, indent=1))
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": place},
            "properties": {"name": names[photo]},
        }
        for photo, place in zip(model.poses, frame.degrees(model.centres()).tolist(), strict=True)
    ]
    cameras.write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    positions, header = frame.on_map(model.xyz), laspy.LasHeader(version="1.4", point_format=7)
    header.offsets, header.scales = np.median(positions, axis=0).round(), np.full(3, _STEP)
    header.generating_software, header.creation_date = "anyview", datetime.date.today()
    header.add_crs(frame.crs)
    fits = (np.abs(positions - header.offsets) < _STEP * 2**31).all(1)
    points = laspy.LasData(header)
    points.xyz = positions[fits]
    points.red, points.green, points.blue = (colours[fits].astype(np.uint16) * 257).T
    points.return_number = points.number_of_returns = np.ones(fits.sum(), np.uint8)
    points.write(cloud)
