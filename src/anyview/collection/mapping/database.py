"""COLMAP's database, from a matched collection."""

import math
import zlib  # noqa: F401  (pycolmap 4.2.1 makes later PNG writes hang unless zlib came first)
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pycolmap

from anyview.collection.cache.photos import Entry
from anyview.collection.export.frames import colmap_keypoints, stored_size
from anyview.collection.graph import Graph

_FILM_DIAGONAL = math.hypot(36, 24)
_GUESSED_FOCAL = 1.2  # of the longer side, as COLMAP guesses


def _camera(entry: Entry, photos: Path) -> pycolmap.Camera:
    width, height = stored_size(entry)
    focal = entry.exif.focal_35mm / _FILM_DIAGONAL * math.hypot(width, height)
    if entry.exif.camera and not focal:
        # COLMAP knows the sensors' sizes, but cannot read every format that we can.
        with suppress(ValueError, RuntimeError):
            inferred = pycolmap.infer_camera_from_image(photos / entry.name)
            focal = inferred.mean_focal_length() * inferred.has_prior_focal_length
    parameters = [focal or _GUESSED_FOCAL * max(width, height), width / 2, height / 2, 0]
    return pycolmap.Camera(
        model="SIMPLE_RADIAL", width=width, height=height, params=parameters, has_prior_focal_length=focal > 0
    )


def write_database(graph: Graph, path: Path) -> None:
    """Image i + 1 is entry i. The rows are written directly, since `import_images` passes over formats
    that COLMAP cannot read, and `verify_matches` over names with spaces."""
    with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
        shared: dict[object, pycolmap.Camera] = {}
        cameras = []
        for image_id, entry in enumerate(graph.entries, 1):
            identity = (entry.exif.camera, stored_size(entry)) if entry.exif.camera else image_id
            if identity not in shared:
                camera = shared[identity] = _camera(entry, graph.settings.photos)
                camera.camera_id = database.write_camera(camera)
                rig = pycolmap.Rig(rig_id=camera.camera_id)
                rig.add_ref_sensor(camera.sensor_id)
                database.write_rig(rig, use_rig_id=True)
            cameras.append(camera := shared[identity])
            image = pycolmap.Image(name=entry.name, camera_id=camera.camera_id, image_id=image_id)
            database.write_image(image, use_image_id=True)
            frame = pycolmap.Frame(frame_id=image_id, rig_id=camera.camera_id)
            frame.add_data_id(image.data_id)
            database.write_frame(frame, use_frame_id=True)
            database.write_keypoints(image_id, colmap_keypoints(entry))

        options = pycolmap.TwoViewGeometryOptions()
        options.ransac.random_seed = graph.settings.seed % 2**31
        points = lru_cache(maxsize=256)(lambda index: colmap_keypoints(graph.entries[index]).astype(float))
        for a, b in graph.links():
            rows = graph.matches((a, b))
            matches = np.column_stack([rows["index0"], rows["index1"]])
            geometry = pycolmap.estimate_two_view_geometry(
                cameras[a], points(a), cameras[b], points(b), matches, options
            )
            database.write_matches(a + 1, b + 1, matches)
            database.write_two_view_geometry(a + 1, b + 1, geometry)
