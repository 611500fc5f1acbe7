"""A sparse model as NumPy arrays, and its conversion to and from pycolmap's `Reconstruction`.

Pixels are COLMAP's. Images and points are indexed from 0, so that index i has COLMAP's id i + 1.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pycolmap

# One point as one image sees it: the indices of the point, the image and the keypoint, and the pixel.
OBSERVATION = np.dtype([("point", "i4"), ("image", "i4"), ("keypoint", "i4"), ("xy", "f8", 2)])
# The keypoint of an observation that patch alignment added, where the detector had found none.
NO_KEYPOINT = -1
MIN_TRACK_LENGTH = 2
# Each image's camera. Images that share a camera have equal `camera_id`s.
Cameras = Mapping[int, pycolmap.Camera]


def pixels_per_radian(camera: pycolmap.Camera) -> float:
    """Return the focal length, or its equivalent for a spherical camera, which has none."""
    return camera.mean_focal_length() or camera.width / (2 * np.pi)


def copy_camera(camera: pycolmap.Camera) -> pycolmap.Camera:
    """Return a copy that outlives the `Reconstruction` which owns the camera."""
    return pycolmap.Camera(camera.todict())


def copy_pose(image: pycolmap.Image) -> pycolmap.Rigid3d:
    """Return a copy of a registered image's camera-from-world transform."""
    return pycolmap.Rigid3d(image.cam_from_world().matrix())


def group_rows(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each distinct one of (N,) keys in ascending order, with the indices at which it occurs."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


@dataclass(frozen=True)
class SparseModel:
    """Cameras, poses, points and tracks. Methods return a new model, and leave this one as it is.

    Attributes:
        cameras: The camera of each registered image.
        poses: The camera-from-world transform of each registered image.
        xyz: The (P, 3) points.
        observations: An array of `OBSERVATION`, with at most one row for each point in each image.
    """

    cameras: Cameras
    poses: Mapping[int, pycolmap.Rigid3d]
    xyz: np.ndarray
    observations: np.ndarray

    @classmethod
    def from_colmap(cls, reconstruction: pycolmap.Reconstruction) -> "SparseModel":
        """Copy a reconstruction's registered images, and its points in the order of their ids."""
        point_ids = sorted(reconstruction.point3D_ids())
        index_of_point = {point_id: index for index, point_id in enumerate(point_ids)}
        camera_of_id = {key: copy_camera(camera) for key, camera in reconstruction.cameras.items()}
        cameras, poses, rows = {}, {}, []
        for image_id in sorted(reconstruction.reg_image_ids()):
            image, stored = image_id - 1, reconstruction.image(image_id)
            cameras[image] = camera_of_id[stored.camera_id]
            poses[image] = copy_pose(stored)
            keypoints = stored.get_observation_point2D_idxs()
            for keypoint, point2d in zip(keypoints, stored.get_observation_points2D(), strict=True):
                rows.append((index_of_point[point2d.point3D_id], image, keypoint, point2d.xy))
        xyz = np.array([reconstruction.point3D(point_id).xyz for point_id in point_ids]).reshape(-1, 3)
        observations = np.array(rows, OBSERVATION)
        # COLMAP lets a track hold two keypoints of one image. The first is kept.
        image_and_point = observations["image"].astype(int) * len(point_ids) + observations["point"]
        _, first_rows = np.unique(image_and_point, return_index=True)
        return cls(cameras, poses, xyz, observations).select_observations(first_rows)

    def to_colmap(
        self, names: Sequence[str] | None = None, keypoints: Mapping[int, np.ndarray] | None = None
    ) -> pycolmap.Reconstruction:
        """Build pycolmap's reconstruction of this model.

        Args:
            names: The name of every image. By default an image is named by its index.
            keypoints: The (K, 2) detected keypoints of each registered image. They become its first 2D
                points, moved to where they are observed, and so keep the indices that the matches use.
                By default an image has only its observations.
        """
        reconstruction = pycolmap.Reconstruction()
        rows_of_image = dict(group_rows(self.observations["image"]))
        point2d_indices = np.empty(len(self.observations), int)
        for image, pose in self.poses.items():
            camera = self.cameras[image]
            if not reconstruction.exists_camera(camera.camera_id):
                reconstruction.add_camera_with_trivial_rig(camera)
            rows = rows_of_image.get(image, np.empty(0, int))
            detected = keypoints[image] if keypoints else None
            points2d, point2d_indices[rows] = _points2d(self.observations[rows], detected)
            name = names[image] if names else str(image)
            reconstruction.add_image_with_trivial_frame(
                pycolmap.Image(name, points2d, camera.camera_id, image + 1), pose
            )

        by_point = np.argsort(self.observations["point"], kind="stable")
        image_ids = self.observations["image"][by_point] + 1
        elements = list(map(pycolmap.TrackElement, image_ids.tolist(), point2d_indices[by_point].tolist()))
        ends = self.track_lengths().cumsum().tolist()
        for xyz, start, end in zip(self.xyz, [0, *ends], ends, strict=False):
            reconstruction.add_point3D(xyz, pycolmap.Track(elements[start:end]))
        return reconstruction

    def centre(self, image: int) -> np.ndarray:
        """Return an image's (3,) projection centre in the world."""
        return self.poses[image].inverse().translation

    def centres(self, images: np.ndarray | None = None) -> np.ndarray:
        """Return the (N, 3) projection centres of these images, or of all that are registered."""
        table = np.full((max(self.poses) + 1, 3), np.nan)
        table[list(self.poses)] = [self.centre(image) for image in self.poses]
        return table[list(self.poses) if images is None else images]

    def track_lengths(self) -> np.ndarray:
        """Return the (P,) number of observations of each point."""
        return np.bincount(self.observations["point"], minlength=len(self.xyz))

    def project(self, image: int, xyz: np.ndarray) -> np.ndarray:
        """Project (N, 3) world points to (N, 2) pixels, which are NaN for a point behind the camera."""
        return self.cameras[image].img_from_cam(self.poses[image] * xyz).reshape(-1, 2)

    def rays(self, image: int, xy: np.ndarray) -> np.ndarray:
        """Back-project (N, 2) pixels to (N, 3) unit directions in the world."""
        rays = self.cameras[image].cam_ray_from_img(np.array(xy, float))
        return rays @ self.poses[image].rotation.matrix()

    def point_to_camera_vectors(self) -> np.ndarray:
        """Return, for each observation, the vector from its point to its camera's centre."""
        return self.centres(self.observations["image"]) - self.xyz[self.observations["point"]]

    def reprojection_errors(self) -> np.ndarray:
        """Return each observation's error in full-size pixels, which is infinite behind the camera."""
        errors = np.empty(len(self.observations))
        for image, rows in group_rows(self.observations["image"]):
            observed = self.observations[rows]
            projected = self.project(image, self.xyz[observed["point"]])
            errors[rows] = np.linalg.norm(projected - observed["xy"], axis=1)
        return np.nan_to_num(errors, nan=np.inf)

    def select_observations(self, selection: np.ndarray) -> "SparseModel":
        """Keep the observations that a mask or indices select, and the points that still have a track."""
        observations = self.observations[selection]
        has_track = np.bincount(observations["point"], minlength=len(self.xyz)) >= MIN_TRACK_LENGTH
        observations = observations[has_track[observations["point"]]]
        observations["point"] = (has_track.cumsum() - 1)[observations["point"]]
        return replace(self, xyz=self.xyz[has_track], observations=observations)

    def without_images(self, images: Collection[int]) -> "SparseModel":
        """Deregister these images, and drop the points that are left without a track."""
        poses = {image: pose for image, pose in self.poses.items() if image not in images}
        cameras = {image: self.cameras[image] for image in poses}
        is_kept = ~np.isin(self.observations["image"], list(images))
        return replace(self, poses=poses, cameras=cameras).select_observations(is_kept)

    def transformed(self, new_from_old: pycolmap.Sim3d) -> "SparseModel":
        """Move the model into another world frame by a similarity."""
        poses = {image: new_from_old.transform_camera_world(pose) for image, pose in self.poses.items()}
        return replace(self, poses=poses, xyz=new_from_old * self.xyz)


def _points2d(observed: np.ndarray, detected: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return one image's 2D points, and the index among them of each of its observations."""
    if detected is None:
        return np.ascontiguousarray(observed["xy"]), np.arange(len(observed))
    indices = observed["keypoint"].copy()
    is_added = indices == NO_KEYPOINT
    indices[is_added] = len(detected) + np.arange(is_added.sum())
    points2d = np.vstack([detected, np.empty((is_added.sum(), 2))])
    points2d[indices] = observed["xy"]
    return points2d, indices
