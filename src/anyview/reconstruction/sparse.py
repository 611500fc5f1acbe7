"""A sparse model as arrays, to and from pycolmap's. Pixels are COLMAP's; image i + 1 is photo i."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pycolmap

OBSERVATION = np.dtype([("point", "i4"), ("image", "i4"), ("keypoint", "i4"), ("xy", "f8", 2)])
NO_KEYPOINT = -1  # in place of a keypoint, where the point was found by its patch
Cameras = Mapping[int, pycolmap.Camera]  # by photo; photos that share a camera have one camera_id


def pixels_per_radian(camera: pycolmap.Camera) -> float:
    return camera.mean_focal_length() or camera.width / (2 * np.pi)


def group_rows(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each key, and the places that hold it."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


@dataclass(frozen=True)
class SparseModel:
    cameras: Cameras
    poses: Mapping[int, pycolmap.Rigid3d]  # camera from world, of the placed photos
    xyz: np.ndarray  # (P, 3)
    observations: np.ndarray  # of OBSERVATION

    @classmethod
    def from_colmap(cls, model: pycolmap.Reconstruction) -> "SparseModel":
        ids, rows, cameras, poses = sorted(model.point3D_ids()), [], {}, {}
        places = {point_id: place for place, point_id in enumerate(ids)}
        copies = {key: pycolmap.Camera(camera.todict()) for key, camera in model.cameras.items()}
        for image_id in sorted(model.reg_image_ids()):
            image, photo = model.image(image_id), image_id - 1
            cameras[photo] = copies[image.camera_id]
            poses[photo] = pycolmap.Rigid3d(image.cam_from_world().matrix())
            observed = zip(
                image.get_observation_point2D_idxs(), image.get_observation_points2D(), strict=True
            )
            rows += [(places[point.point3D_id], photo, index, point.xy) for index, point in observed]
        xyz = np.array([model.point3D(point_id).xyz for point_id in ids]).reshape(-1, 3)
        seen = np.array(rows, OBSERVATION)
        # COLMAP lets a track hold two keypoints of one photo.
        firsts = np.unique(seen["image"].astype(int) * len(ids) + seen["point"], return_index=True)[1]
        return cls(cameras, poses, xyz, seen).keeping(firsts)

    def to_colmap(
        self, names: Sequence[str] | None = None, keypoints: Mapping[int, np.ndarray] | None = None
    ) -> pycolmap.Reconstruction:
        """Point i + 1 is row i. An image has its `keypoints`, moved to where they are seen, then the rest."""
        model, slots = pycolmap.Reconstruction(), np.empty(len(self.observations), int)
        by_photo = dict(group_rows(self.observations["image"]))
        for photo, pose in self.poses.items():
            camera, rows = self.cameras[photo], by_photo.get(photo, np.empty(0, int))
            if not model.exists_camera(camera.camera_id):
                model.add_camera_with_trivial_rig(camera)
            own = keypoints[photo] if keypoints else np.empty((0, 2))
            index = self.observations["keypoint"][rows] if keypoints else np.full(len(rows), NO_KEYPOINT)
            index[index == NO_KEYPOINT] = len(own) + np.arange(added := (index == NO_KEYPOINT).sum())
            points = np.vstack([own, np.empty((added, 2))])
            points[index], slots[rows] = self.observations["xy"][rows], index
            image = pycolmap.Image(names[photo] if names else str(photo), points, camera.camera_id, photo + 1)
            model.add_image_with_trivial_frame(image, pose)
        order = np.argsort(self.observations["point"], kind="stable")
        elements = list(
            map(
                pycolmap.TrackElement, (self.observations["image"][order] + 1).tolist(), slots[order].tolist()
            )
        )
        ends = self.track_lengths().cumsum().tolist()
        for xyz, start, end in zip(self.xyz, [0, *ends], ends, strict=False):
            model.add_point3D(xyz, pycolmap.Track(elements[start:end]))
        return model

    def centre(self, photo: int) -> np.ndarray:
        return self.poses[photo].inverse().translation

    def centres(self, photos: np.ndarray | None = None) -> np.ndarray:
        """(N, 3) of these photos, or of all that are placed."""
        table = np.full((max(self.poses) + 1, 3), np.nan)
        table[list(self.poses)] = [self.centre(photo) for photo in self.poses]
        return table[list(self.poses) if photos is None else photos]

    def track_lengths(self) -> np.ndarray:
        return np.bincount(self.observations["point"], minlength=len(self.xyz))

    def project(self, photo: int, xyz: np.ndarray) -> np.ndarray:
        """(N, 2); NaN behind the camera."""
        return self.cameras[photo].img_from_cam(self.poses[photo] * xyz).reshape(-1, 2)

    def rays(self, photo: int, xy: np.ndarray) -> np.ndarray:
        """(N, 3) of unit length, in the world."""
        rays = self.cameras[photo].cam_ray_from_img(np.array(xy, float))
        return rays @ self.poses[photo].rotation.matrix()

    def reprojection_errors(self) -> np.ndarray:
        """Each observation's reprojection error."""
        errors = np.empty(len(self.observations))
        for photo, rows in group_rows(self.observations["image"]):
            seen = self.observations[rows]
            errors[rows] = np.linalg.norm(self.project(photo, self.xyz[seen["point"]]) - seen["xy"], axis=1)
        return np.nan_to_num(errors, nan=np.inf)

    def keeping(self, kept: np.ndarray) -> "SparseModel":
        """With these observations alone, and the points that two of them still see."""
        seen = self.observations[kept]
        is_point = np.bincount(seen["point"], minlength=len(self.xyz)) >= 2
        seen = seen[is_point[seen["point"]]]
        seen["point"] = (is_point.cumsum() - 1)[seen["point"]]
        return replace(self, xyz=self.xyz[is_point], observations=seen)

    def without_images(self, photos: Sequence[int]) -> "SparseModel":
        poses = {photo: pose for photo, pose in self.poses.items() if photo not in photos}
        cameras = {photo: self.cameras[photo] for photo in poses}
        return replace(self, poses=poses, cameras=cameras).keeping(
            ~np.isin(self.observations["image"], photos)
        )

    def transformed(self, new_from_old: pycolmap.Sim3d) -> "SparseModel":
        poses = {photo: new_from_old.transform_camera_world(pose) for photo, pose in self.poses.items()}
        return replace(self, poses=poses, xyz=new_from_old * self.xyz)
