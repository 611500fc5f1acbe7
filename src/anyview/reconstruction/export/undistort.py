"""Pinhole pictures and their model, laid out for COLMAP's dense stereo, Gaussian splatting and nerfstudio.

COLMAP's own undistorter is not used for the pictures: it reads few formats, and copies EXIF orientation
along with a picture that needs no change.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from anyview.media.images import read_preview, write_pixels
from anyview.progress import Listener, Meter
from anyview.reconstruction.export.model import write_model
from anyview.reconstruction.pixel_frames import from_colmap
from anyview.reconstruction.sparse import NO_KEYPOINT, SparseModel, group_rows
from anyview.viewgraph.store.features import ImageRecord

FOLDER = "undistorted"
_WIDEST = np.tan(np.radians(60))  # half the view that a pinhole picture keeps of a fisheye's
_GRID = 8  # pixels between those whose source is computed; distortion is smooth
_OPENGL = np.diag([1.0, -1, -1, 1])  # its cameras look down -z, with y up


def _pinhole(camera: pycolmap.Camera) -> pycolmap.Camera:
    """With the principal point in the middle, which Gaussian splatting takes for granted."""
    focal, size = camera.mean_focal_length(), np.array([camera.width, camera.height])
    along = np.linspace(0, 1, 41)
    half = []
    for axis in (0, 1):
        edges = np.array([np.roll([side, place], axis) for side in (0, 1) for place in along]) * size
        rays = camera.cam_ray_from_img(edges)
        reach = np.abs(rays[:, axis]) / np.maximum(rays[:, 2], 1e-6)
        half.append(max(1, int(focal * np.nanmin([*reach, max(_WIDEST, size[axis] / 2 / focal)]))))
    return pycolmap.Camera(
        camera_id=camera.camera_id,
        model="PINHOLE",
        width=2 * half[0],
        height=2 * half[1],
        params=[focal, focal, *half],
    )


def _undistorted(
    path: Path, entry: ImageRecord, camera: pycolmap.Camera, pinhole: pycolmap.Camera
) -> np.ndarray:
    # One node more on each side, since resizing repeats the outermost.
    x, y = np.meshgrid(
        *((np.arange(side // _GRID + 3) - 0.5) * _GRID for side in (pinhole.width, pinhole.height))
    )
    sources = camera.img_from_cam(pinhole.cam_ray_from_img(np.column_stack([x.ravel(), y.ravel()])))
    coarse = from_colmap(sources, entry).reshape(*x.shape, 2).astype(np.float32)
    fine = cv2.resize(coarse, None, fx=_GRID, fy=_GRID)[
        _GRID : _GRID + pinhole.height, _GRID : _GRID + pinhole.width
    ]
    pixels = read_preview(path, max(entry.size)).pixels
    return cv2.remap(pixels, fine[..., 0], fine[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def write_undistorted(
    folder: Path,
    photos: Path,
    model: SparseModel,
    colours: np.ndarray,
    entries: Sequence[ImageRecord],
    listener: Listener | None,
) -> None:
    pinholes = {photo: _pinhole(camera) for photo, camera in model.cameras.items()}
    names = [
        one.name if one.name.lower().endswith((".jpg", ".jpeg", ".png")) else f"{one.name}.png"
        for one in entries
    ]
    seen, frames, meter = model.observations.copy(), [], Meter(listener, "undistorting", len(pinholes))
    for photo, pinhole in pinholes.items():
        pixels = _undistorted(photos / entries[photo].name, entries[photo], model.cameras[photo], pinhole)
        write_pixels(folder / "images" / names[photo], pixels)
        for maps in ("depth_maps", "normal_maps", "consistency_graphs"):
            (folder / "stereo" / maps / names[photo]).parent.mkdir(parents=True, exist_ok=True)
        world_from_camera = np.vstack([model.poses[photo].inverse().matrix(), [0, 0, 0, 1]])
        frame = {
            "file_path": f"images/{names[photo]}",
            "transform_matrix": (world_from_camera @ _OPENGL).tolist(),
        }
        frame |= dict(zip(("fl_x", "fl_y", "cx", "cy"), pinhole.params.tolist(), strict=True))
        frames.append(frame | {"w": pinhole.width, "h": pinhole.height})
        meter.advance(1)
    for photo, rows in group_rows(seen["image"]):
        seen["xy"][rows] = pinholes[photo].img_from_cam(
            model.cameras[photo].cam_ray_from_img(seen["xy"][rows])
        )
    seen["keypoint"] = NO_KEYPOINT
    is_ahead = np.isfinite(seen["xy"]).all(1)
    kept = np.bincount(seen["point"][is_ahead], minlength=len(colours)) >= 2
    flat = replace(model, cameras=pinholes, observations=seen).keeping(is_ahead).to_colmap(names)
    for place in ("sparse", "sparse/0"):  # dense stereo reads the first, and splatting the second
        write_model(flat, colours[kept], folder / place, folder / "points.ply")
    scene = {"camera_model": "OPENCV", "ply_file_path": "points.ply", "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(scene, indent=1))
    for name, line in (("patch-match.cfg", "{}\n__auto__, 20\n"), ("fusion.cfg", "{}\n")):
        (folder / "stereo" / name).write_text(
            "".join(line.format(names[photo]) for photo in pinholes), "utf-8"
        )
