"""A drone's flight over the village, as photos with their GPS and focal length in EXIF."""

from pathlib import Path

import cv2
import numpy as np
import pyproj
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from scipy.spatial.transform import Rotation

from anyview.output import output
from anyview.progress import Listener, metered
from anyview.workflows.demos.village import Village, make_village, texel_of

CRS = "EPSG:32633"
ORIGIN = np.array([500_000.0, 5_200_000.0, 300.0])  # of the village's frame, in that CRS
_SIZE = 640, 480
_FOCAL_35MM = 28
_FOCAL = _FOCAL_35MM * np.hypot(*_SIZE) / np.hypot(36, 24)  # pixels
_FLYING_HEIGHT = 48.0  # metres
_STRIPS = -15, 0, 15  # metres north
_STOPS = -18, -6, 6, 18  # metres east
_SWAY = 2.0  # degrees
_GPS_ERROR = 0.1  # metres
_RAY_STEP = 0.15  # metres of height


def _render(village: Village, rotation: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """March each pixel's ray down to the height map. `rotation` is from the world to the camera."""
    x, y = np.meshgrid(*((np.arange(side) + 0.5 - side / 2) / _FOCAL for side in _SIZE))
    rays = np.dstack([x, y, np.ones_like(x)]) @ rotation
    eastward, northward = ((-rays[..., axis] / rays[..., 2]).astype(np.float32) for axis in (0, 1))

    def read(values: np.ndarray, height: np.ndarray) -> np.ndarray:
        drop = np.float32(centre[2]) - height
        texels = texel_of(float(centre[0]) + drop * eastward, float(centre[1]) + drop * northward)
        return cv2.remap(values, *texels, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    height = np.full(x.shape, village.heights.max(), np.float32)
    for _ in range(int(np.ptp(village.heights) / _RAY_STEP) + 3):
        height -= (height - read(village.heights, height)).clip(0, _RAY_STEP)
    return read(village.colours, height)


def _tags(centre: np.ndarray) -> Image.Exif:
    east, north, altitude = ORIGIN + centre
    longitude, latitude = (
        (int(degrees), int(degrees * 60) % 60, IFDRational(round(degrees * 3600 % 60 * 1e5), 10**5))
        for degrees in pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(east, north)
    )
    tags, gps = Image.Exif(), ExifTags.GPS
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = _FOCAL_35MM
    tags.get_ifd(ExifTags.IFD.GPSInfo).update(
        {
            gps.GPSLatitudeRef: "N",
            gps.GPSLatitude: latitude,
            gps.GPSLongitudeRef: "E",
            gps.GPSLongitude: longitude,
            gps.GPSAltitude: round(float(altitude), 3),
        }
    )
    return tags


def write_flight(folder: Path, progress: Listener | None = None) -> None:
    """Fly three strips there and back, with some sway, and with an exposure that varies."""
    village, rng = make_village(), np.random.default_rng(0)
    stops = [(strip, east) for strip in range(len(_STRIPS)) for east in _STOPS[:: (-1) ** strip]]
    with output(folder, [], job="demo") as out:
        for number, (strip, east) in enumerate(metered(stops, progress, "drawing photos"), 1):
            centre = np.add((east, _STRIPS[strip], _FLYING_HEIGHT), rng.normal(0, 0.3, 3))
            angles = np.add((180, 0, 180 * strip - 90), rng.normal(0, _SWAY, 3))
            rotation = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
            pixels = rng.uniform(0.9, 1.1) * _render(village, rotation, centre)
            photo = Image.fromarray((pixels + rng.normal(0, 1.5, pixels.shape)).clip(0, 255).astype(np.uint8))
            tags = _tags(centre + rng.normal(0, _GPS_ERROR, 3))
            photo.save(out.stage(f"{number:02}.jpg"), quality=92, exif=tags)
