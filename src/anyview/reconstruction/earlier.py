"""What becomes of the models that a run folder already holds: kept, extended, replaced, or a refusal."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycolmap
import pyproj

from anyview.errors import AnyviewError, WriteError
from anyview.media.images import read_exif
from anyview.output import Output
from anyview.reconstruction.export import maps, undistort
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.job import Job
from anyview.reconstruction.record import RECORD, Basis, ModelSummary, Record, read_sparse_model
from anyview.reconstruction.sfm.cameras import with_camera_id
from anyview.reconstruction.sparse import OBSERVATION, SparseModel
from anyview.viewgraph.images import ImageFile

DATABASE = "database.db"
CLOUD = "points.ply"
_FIRST_MODEL_FILES = [f"sparse/0/{part}.bin" for part in ("cameras", "frames", "images", "points3D", "rigs")]
_FURTHER_MODEL_FILES = [name.replace(".", "-*.") for name in (CLOUD, *maps.FILES)]
# What `densify` and `orthophoto` make of sparse/0. These hold for as long as that model does.
DENSE_FILES = ("dense.ply", "dense.laz", "dense.json")
ORTHOPHOTO_FILES = ("orthophoto.tif", "dsm.tif", "map.html")
_COMPARED_KEYPOINTS = 50
_SAME_KEYPOINT_PIXELS = 3.0  # working pixels, by which the refinement of tracks may have moved one


def is_undistorted(name: str) -> bool:
    return name.startswith(f"{undistort.FOLDER}/")


def gps_fix(image: ImageFile) -> tuple[float, float] | None:
    """Read an image's longitude and latitude, if it has them."""
    try:
        exif = read_exif(image.path)
    except AnyviewError:  # the view graph names what cannot be read
        return None
    return (exif.longitude, exif.latitude) if math.isfinite(exif.latitude) else None


def map_frame(summary: ModelSummary) -> LocalFrame | None:
    """Return a stored model's origin and CRS, if it is on the map."""
    if summary.crs is None or summary.origin is None:
        return None
    longitude, latitude, height = summary.origin
    return LocalFrame((longitude, latitude, height), pyproj.CRS(summary.crs))


class EarlierModels:
    """The models in `folder`, judged against what this run was asked for. There may be none."""

    def __init__(self, out: Output, folder: Path, basis: Basis) -> None:
        self._out, self._folder, self._basis = out, folder, basis
        present = set(out.earlier_files())
        self._has_record = RECORD in present
        self.record = Record.read(folder) if self._has_record else Record()
        self.files = [name for name in self.record.files if name in present]
        self._deleted = set(self.record.files) - present

    def has_same_features(self) -> bool:
        """Whether the models are of these very images and keypoints, and so hold beside new matches."""
        then, now = self.record.basis, self._basis
        return then is not None and (then.images, then.features) == (now.images, now.features)

    def _has_same_cameras(self) -> bool:
        then, now = self.record.basis, self._basis
        if then is None:
            return now.cameras is None
        return then.cameras == now.cameras and (then.is_reproducible or not now.is_reproducible)

    def are_intact(self) -> bool:
        """Whether there are models, with sparse/ unchanged and nothing deleted outside undistorted/."""
        if not self.record.models or not all(map(is_undistorted, self._deleted)):
            return False
        return all(self._out.is_intact(name) for name in self.files if name.startswith("sparse/"))

    def are_reusable(self) -> bool:
        """Whether they are what this run would make. Control points that it leaves out still hold."""
        then, now = self.record.basis, self._basis
        return (
            then is not None
            and self.has_same_features()
            and then.matching == now.matching
            and self._has_same_cameras()
            and now.control_points in (None, then.control_points)
            and now.accuracies in (None, then.accuracies)
            and self.are_intact()
        )

    def has_undistorted(self) -> bool:
        return any(map(is_undistorted, self.files)) and not any(map(is_undistorted, self._deleted))

    def keep_or_refuse(self) -> None:
        """Keep the models through a `collect`, which makes none, or refuse it if they would be stale."""
        if self.has_same_features():
            self._out.claim(RECORD)
            self._out.keep(*self.files, *DENSE_FILES, *ORTHOPHOTO_FILES)
        elif self._has_record and not self.record.models:  # they only explain a failure
            self._out.supersede(DATABASE, RECORD)
        has_models = any(name.startswith("sparse/") for name in self._out.earlier_files())
        self._out.refuse_stale("run `anyview reconstruct` to make the model again, " if has_models else "")

    def claim_undistorted(self, images: Sequence[ImageFile]) -> None:
        names = "transforms.json", CLOUD, *_FIRST_MODEL_FILES, *(f"images/{image.name}" for image in images)
        self._out.claim(*(f"{undistort.FOLDER}/{name}" for name in names))
        self._out.supersede(f"{undistort.FOLDER}/*")

    def replace_or_refuse(self, images: Sequence[ImageFile], undistorts: bool) -> None:
        """Claim the files of new models. A run that would not make all that is there again is refused."""
        out, advice = self._out, []
        log = self._folder / f"{DATABASE}-wal"  # SQLite would apply it to the new database
        if log.is_file() and log.stat().st_size:
            raise WriteError(
                f"{self._folder / DATABASE}: is open in another program; close that, or if none is running, "
                f"delete {log.name}"
            )
        if made_of_it := sorted({*DENSE_FILES, *ORTHOPHOTO_FILES}.intersection(out.earlier_files())):
            raise WriteError(
                f"{self._folder}: its model would be made again, which would leave {', '.join(made_of_it)} "
                "stale; move them away or delete them, or choose another folder"
            )
        out.claim(RECORD, DATABASE, CLOUD, *_FIRST_MODEL_FILES)
        out.supersede("sparse/*", *_FURTHER_MODEL_FILES)
        if undistorts:
            self.claim_undistorted(images)
        elif any(map(is_undistorted, self.files)):
            advice.append("--undistort")

        if self._basis.control_points:
            out.claim(*maps.FILES)
        elif self.record.models and any(point.used for point in self.record.models[0].control_points):
            advice.append("--gcp")  # GPS in their place would lose their accuracy without a word
        elif any(map(gps_fix, images)):
            out.claim(*maps.FILES)
        out.refuse_stale(f"pass {' and '.join(advice)} again, " if advice else "")

    def map_frame(self) -> LocalFrame | None:
        """The origin and the CRS of the largest model, if that is on the map."""
        return map_frame(self.record.models[0]) if self.record.models else None

    def poses_to_extend(self, job: Job) -> list[SparseModel]:
        """Each model's cameras and poses, without points, for the images that have not changed."""
        if not self._has_same_cameras():
            return []
        indices, models = {name: index for index, name in enumerate(job.names)}, []
        for number in range(len(self.record.models)):
            if any(name.startswith(f"sparse/{number}/") for name in self._deleted):  # to start afresh
                continue
            stored = read_sparse_model(self._folder / "sparse" / str(number))
            posed = (image for image in stored.images.values() if image.has_pose and image.name in indices)
            images = {
                indices[image.name]: image
                for image in sorted(posed, key=lambda image: indices[image.name])
                if self._is_unchanged(job, indices[image.name], image)
            }
            cameras = {
                index: with_camera_id(image.camera, image.camera_id) for index, image in images.items()
            }
            poses = {
                index: pycolmap.Rigid3d(image.cam_from_world().matrix()) for index, image in images.items()
            }
            models.append(SparseModel(cameras, poses, np.empty((0, 3)), np.empty(0, OBSERVATION)))
        return models

    def _is_unchanged(self, job: Job, index: int, image: pycolmap.Image) -> bool:
        if self.record.basis is not None:
            return self.record.basis.images.get(image.name) == self._basis.images.get(image.name)
        # A model of a release that stored no hashes shows by its strongest keypoints what the image was.
        keypoints = job.keypoints(index)[: min(_COMPARED_KEYPOINTS, image.num_points2D())]
        stored = np.array([image.point2D(row).xy for row in range(len(keypoints))])
        distances = np.linalg.norm(stored - keypoints, axis=1)
        return bool(np.median(distances) < _SAME_KEYPOINT_PIXELS * job.pixel[index])
