"""Writing COLMAP's database from a view graph."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pycolmap

from anyview.errors import WriteError
from anyview.media.images import Exif
from anyview.reconstruction.job import Job
from anyview.reconstruction.pixel_frames import colmap_from_shown
from anyview.reconstruction.sparse import Cameras
from anyview.viewgraph.graph import Pair

# pycolmap raises RuntimeError for most things, so only its words tell the disk's failures from the others.
_DISK_FAILURES = {
    "database or disk is full": "No space left on device",
    "disk I/O error": "SQLite reports a disk I/O error",
    # Opening a database writes to it. COLMAP drops SQLite's reason when that fails.
    "No registered database factory succeeded": "SQLite cannot open it for writing; the disk may be full",
}


@contextmanager
def database_write_errors(path: Path) -> Iterator[None]:
    """Raise `WriteError` where pycolmap cannot write to this database, and let its other errors pass."""
    try:
        yield
    except RuntimeError as error:
        for words, cause in _DISK_FAILURES.items():
            if words in str(error):
                raise WriteError(f"{path}: cannot be written ({cause})") from error
        raise


def write_database(
    job: Job,
    path: Path,
    cameras: Cameras,
    pairs: Iterable[Pair],
    matches_of: Callable[[Job, Pair], np.ndarray],
    keypoints: Callable[[int], np.ndarray] | None = None,
    *,
    with_gps: bool = False,
) -> None:
    """Write cameras, images, keypoints, matches and two-view geometries. There are no descriptors.

    The rows are written directly, since `import_images` skips the formats that COLMAP cannot read.

    Args:
        job: The view graph, whose image i gets the id i + 1.
        path: The file to write. One that is there is replaced.
        cameras: The camera of each image that is to be written.
        pairs: Verified pairs of those images.
        matches_of: Gives a pair's (N, 2) keypoint indices. A pair without any is left out.
        keypoints: Gives an image's (K, 2) keypoints in COLMAP's frame. By default they are the detected ones.
        with_gps: Whether to write the images' GPS fixes as pose priors, as COLMAP's own import does.

    Raises:
        WriteError: The disk is full, or has failed.
    """
    write_ahead_log = path.with_name(f"{path.name}-wal")
    for earlier in (path, write_ahead_log):
        earlier.unlink(missing_ok=True)
    # There is no transaction, since pycolmap aborts the process when one cannot be committed.
    with database_write_errors(path), pycolmap.Database.open(path) as database:
        for image, camera in sorted(cameras.items()):
            written = _write_image(database, image + 1, job.images[image].name, camera)
            if with_gps:
                _write_pose_prior(database, written, job.images[image].exif)
            database.write_keypoints(image + 1, (keypoints or job.keypoints)(image).astype(np.float32))
        for pair in pairs:
            matches = matches_of(job, pair)
            if len(matches):
                image_ids = pair[0] + 1, pair[1] + 1
                database.write_matches(*image_ids, matches)
                database.write_two_view_geometry(*image_ids, _two_view_geometry(job, pair, matches))
    # On closing, SQLite moves its log into the database. If that fails, it keeps the log and says nothing.
    if write_ahead_log.exists():
        raise WriteError(f"{path}: cannot be written (SQLite could not finish it; the disk may be full)")


def _write_image(
    database: pycolmap.Database, image_id: int, name: str, camera: pycolmap.Camera
) -> pycolmap.Image:
    """Write an image with its frame, and its camera with a rig of that one camera."""
    if not database.exists_camera(camera.camera_id):
        database.write_camera(camera, use_camera_id=True)
        rig = pycolmap.Rig(rig_id=camera.camera_id)
        rig.add_ref_sensor(camera.sensor_id)
        database.write_rig(rig, use_rig_id=True)
    image = pycolmap.Image(name=name, camera_id=camera.camera_id, image_id=image_id)
    database.write_image(image, use_image_id=True)
    frame = pycolmap.Frame(frame_id=image_id, rig_id=camera.camera_id)
    frame.add_data_id(image.data_id)
    database.write_frame(frame, use_frame_id=True)
    return image


def _write_pose_prior(database: pycolmap.Database, image: pycolmap.Image, exif: Exif) -> None:
    position = np.array([exif.latitude, exif.longitude, exif.altitude])
    if not np.isfinite(position).all():
        return
    prior = pycolmap.PosePrior(position=position, coordinate_system=pycolmap.PosePriorCoordinateSystem.WGS84)
    prior.corr_data_id = image.data_id
    stds = np.array([exif.horizontal_accuracy, exif.horizontal_accuracy, exif.vertical_accuracy])
    if np.isfinite(stds).all():
        prior.position_covariance = np.diag(stds**2)
    database.write_pose_prior(prior)


def _two_view_geometry(job: Job, pair: Pair, matches: np.ndarray) -> pycolmap.TwoViewGeometry:
    """Convert the matcher's homography or fundamental matrix, so that COLMAP need not verify the pair."""
    link = job.graph.link(pair)
    colmap_from_shown0, colmap_from_shown1 = (colmap_from_shown(job.images[image]) for image in pair)
    geometry = pycolmap.TwoViewGeometry()
    geometry.inlier_matches = matches
    if link.model == "homography":
        geometry.config = pycolmap.TwoViewGeometryConfiguration.PLANAR_OR_PANORAMIC
        geometry.H = colmap_from_shown1 @ link.matrix @ np.linalg.inv(colmap_from_shown0)
    else:
        geometry.config = pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED
        geometry.F = np.linalg.inv(colmap_from_shown1).T @ link.matrix @ np.linalg.inv(colmap_from_shown0)
    return geometry
