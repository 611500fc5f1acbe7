"""COLMAP's database, from a matched collection."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pycolmap

from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import colmap_from_shown
from anyview.reconstruction.sparse import Cameras
from anyview.storage import require_space
from anyview.viewgraph.pairs.selection import Pair

_BYTES_A_KEYPOINT, _BYTES_A_MATCH, _BYTES_EMPTY = 48, 24, 200_000


def _geometry(job: Job, pair: Pair, matches: np.ndarray) -> pycolmap.TwoViewGeometry:
    """The matcher's own, so that COLMAP need not verify the pair again."""
    link, geometry, kinds = (
        job.graph.link(pair),
        pycolmap.TwoViewGeometry(),
        pycolmap.TwoViewGeometryConfiguration,
    )
    frame0, frame1 = (colmap_from_shown(job.entries[photo]) for photo in pair)
    geometry.inlier_matches = matches
    if link.model == "homography":
        geometry.config, geometry.H = kinds.PLANAR_OR_PANORAMIC, frame1 @ link.matrix @ np.linalg.inv(frame0)
    else:
        geometry.config, geometry.F = (
            kinds.UNCALIBRATED,
            np.linalg.inv(frame1).T @ link.matrix @ np.linalg.inv(frame0),
        )
    return geometry


def write_database(
    job: Job,
    path: Path,
    cameras: Cameras,
    links: Iterable[Pair],
    matches_of: Callable[[Job, Pair], np.ndarray],
    keypoints: Callable[[int], np.ndarray] | None = None,
) -> None:
    """Image i + 1 is photo i. The rows are written directly, since `import_images` passes over formats
    that COLMAP cannot read."""
    links = list(links)
    # COLMAP aborts the process when a write fails.
    size = _BYTES_A_KEYPOINT * sum(job.entries[photo].keypoints for photo in cameras) + _BYTES_EMPTY
    path.unlink(missing_ok=True)
    require_space(path, 2 * (size + _BYTES_A_MATCH * sum(job.graph.counts[pair] for pair in links)))
    with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
        for photo, camera in sorted(cameras.items()):
            if not database.exists_camera(camera.camera_id):
                database.write_camera(camera, use_camera_id=True)
                rig = pycolmap.Rig(rig_id=camera.camera_id)
                rig.add_ref_sensor(camera.sensor_id)
                database.write_rig(rig, use_rig_id=True)
            image = pycolmap.Image(
                name=job.entries[photo].name, camera_id=camera.camera_id, image_id=photo + 1
            )
            database.write_image(image, use_image_id=True)
            frame = pycolmap.Frame(frame_id=photo + 1, rig_id=camera.camera_id)
            frame.add_data_id(image.data_id)
            database.write_frame(frame, use_frame_id=True)
            database.write_keypoints(photo + 1, (keypoints or job.keypoints)(photo).astype(np.float32))
        for a, b in links:
            if len(matches := matches_of(job, (a, b))):
                database.write_matches(a + 1, b + 1, matches)
                database.write_two_view_geometry(a + 1, b + 1, _geometry(job, (a, b), matches))
