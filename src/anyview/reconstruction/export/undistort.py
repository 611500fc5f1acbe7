"""Undistorted images and their model, laid out for COLMAP's dense stereo, Gaussian splatting and nerfstudio.

COLMAP's own undistorter is not used for the images: it reads few formats, and copies EXIF orientation
along with an image that needs no change.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from anyview.media.images import read_preview, write_pixels
from anyview.progress import Listener, metered
from anyview.reconstruction.export.model import write_model
from anyview.reconstruction.pixel_frames import from_colmap
from anyview.reconstruction.sparse import MIN_TRACK_LENGTH, NO_KEYPOINT, Cameras, SparseModel, group_rows
from anyview.viewgraph.store.features import ImageRecord

FOLDER = "undistorted"
_POINT_CLOUD = "points.ply"
# Images in other formats are written as PNG.
_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png")
# Half of the field of view that a pinhole image keeps of a fisheye's.
_MAX_HALF_FIELD_OF_VIEW_DEG = 60
# Each edge of an image is undistorted at this many points, to find the rectangle inside it.
_NUM_EDGE_SAMPLES = 41
# Distortion is smooth, so it is computed on a grid with this spacing in pixels, and interpolated.
_GRID_SPACING = 8
# The number of source images that COLMAP's PatchMatch stereo chooses for each depth map.
_NUM_STEREO_SOURCES = 20
# OpenGL's cameras look along -z, with y up.
_COLMAP_FROM_OPENGL = np.diag([1.0, -1, -1, 1])


def write_undistorted(
    folder: Path,
    image_folder: Path,
    model: SparseModel,
    colours: np.ndarray,
    records: Sequence[ImageRecord],
    listener: Listener | None,
) -> None:
    """Write images/, sparse/, stereo/, points.ply and transforms.json.

    Args:
        folder: The folder to write them in.
        image_folder: The folder that the records' names are relative to.
        model: The model, with its distorted cameras.
        colours: Its points' (P, 3) uint8 RGB colours.
        records: The record of every image.
        listener: Is told of each image that is written.
    """
    pinholes = {image: _pinhole_camera(camera) for image, camera in model.cameras.items()}
    names = [_undistorted_name(record.name) for record in records]
    for image in metered(pinholes, listener, "undistorting"):
        record, path = records[image], folder / "images" / names[image]
        pixels = _undistort_image(image_folder / record.name, record, model.cameras[image], pinholes[image])
        path.parent.mkdir(parents=True, exist_ok=True)
        write_pixels(path, pixels)

    undistorted, is_kept = _undistort_model(model, pinholes)
    reconstruction = undistorted.to_colmap(names)
    for subfolder in ("sparse", "sparse/0"):  # Dense stereo reads the first, and splatting the second.
        write_model(reconstruction, colours[is_kept], folder / subfolder, folder / _POINT_CLOUD)
    _write_nerfstudio_transforms(folder / "transforms.json", undistorted, names)
    _write_stereo_workspace(folder / "stereo", [names[image] for image in pinholes])


def _undistorted_name(name: str) -> str:
    return name if name.lower().endswith(_KEPT_SUFFIXES) else f"{name}.png"


def _pinhole_camera(camera: pycolmap.Camera) -> pycolmap.Camera:
    """Return the largest pinhole camera of the same focal length that sees no blank pixels.

    Its principal point is at the centre, which Gaussian splatting takes for granted.
    """
    focal_length = camera.mean_focal_length()
    size = np.array([camera.width, camera.height])
    along_edge = np.linspace(0, 1, _NUM_EDGE_SAMPLES)
    half_size = []
    for axis in (0, 1):
        opposite_edges = np.array([np.roll([side, along], axis) for side in (0, 1) for along in along_edge])
        rays = camera.cam_ray_from_img(opposite_edges * size)
        tangents = np.abs(rays[:, axis]) / np.maximum(rays[:, 2], 1e-6)
        max_tangent = max(np.tan(np.radians(_MAX_HALF_FIELD_OF_VIEW_DEG)), size[axis] / 2 / focal_length)
        half_size.append(max(1, int(focal_length * np.nanmin([*tangents, max_tangent]))))
    return pycolmap.Camera(
        camera_id=camera.camera_id,
        model="PINHOLE",
        width=2 * half_size[0],
        height=2 * half_size[1],
        params=[focal_length, focal_length, *half_size],
    )


def _undistort_image(
    path: Path, record: ImageRecord, camera: pycolmap.Camera, pinhole: pycolmap.Camera
) -> np.ndarray:
    # The grid has one more node on each side, since resizing repeats the outermost.
    step, width, height = _GRID_SPACING, pinhole.width, pinhole.height
    x, y = np.meshgrid(*((np.arange(side // step + 3) - 0.5) * step for side in (width, height)))
    distorted = camera.img_from_cam(pinhole.cam_ray_from_img(np.column_stack([x.ravel(), y.ravel()])))
    grid = from_colmap(distorted, record).reshape(*x.shape, 2).astype(np.float32)
    sources = cv2.resize(grid, None, fx=step, fy=step)[step : step + height, step : step + width]
    pixels = read_preview(path, max(record.size)).pixels
    return cv2.remap(
        pixels, sources[..., 0], sources[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _undistort_model(model: SparseModel, pinholes: Cameras) -> tuple[SparseModel, np.ndarray]:
    """Return the model as the pinhole cameras see it, and a (P,) mask of the points that remain in it."""
    observations = model.observations.copy()
    for image, rows in group_rows(observations["image"]):
        rays = model.cameras[image].cam_ray_from_img(observations["xy"][rows])
        observations["xy"][rows] = pinholes[image].img_from_cam(rays)
    observations["keypoint"] = NO_KEYPOINT
    is_in_front = np.isfinite(observations["xy"]).all(1)
    is_kept = np.bincount(observations["point"][is_in_front], minlength=len(model.xyz)) >= MIN_TRACK_LENGTH
    undistorted = replace(model, cameras=pinholes, observations=observations)
    return undistorted.select_observations(is_in_front), is_kept


def _write_nerfstudio_transforms(path: Path, model: SparseModel, names: Sequence[str]) -> None:
    frames = []
    for image, camera in model.cameras.items():
        world_from_camera = np.vstack([model.poses[image].inverse().matrix(), [0, 0, 0, 1]])
        frames.append(
            {
                "file_path": f"images/{names[image]}",
                "transform_matrix": (world_from_camera @ _COLMAP_FROM_OPENGL).tolist(),
                "fl_x": camera.focal_length_x,
                "fl_y": camera.focal_length_y,
                "cx": camera.principal_point_x,
                "cy": camera.principal_point_y,
                "w": camera.width,
                "h": camera.height,
            }
        )
    scene = {"camera_model": "OPENCV", "ply_file_path": _POINT_CLOUD, "frames": frames}
    path.write_text(json.dumps(scene, indent=1))


def _write_stereo_workspace(folder: Path, names: Sequence[str]) -> None:
    """Write the configuration of COLMAP's dense stereo, and make the folders that it expects to find."""
    for subfolder in ("depth_maps", "normal_maps", "consistency_graphs"):
        for name in names:
            (folder / subfolder / name).parent.mkdir(parents=True, exist_ok=True)
    patch_match = "".join(f"{name}\n__auto__, {_NUM_STEREO_SOURCES}\n" for name in names)
    (folder / "patch-match.cfg").write_text(patch_match, "utf-8")
    (folder / "fusion.cfg").write_text("".join(f"{name}\n" for name in names), "utf-8")
