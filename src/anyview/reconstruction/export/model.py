"""COLMAP's model files, and a coloured cloud."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from anyview.reconstruction.pixel_frames import from_colmap
from anyview.reconstruction.sparse import SparseModel, group_rows
from anyview.storage import require_space
from anyview.viewgraph.store.features import ImageRecord

_BYTES_A_KEYPOINT, _BYTES_A_POINT = 32, 100


def point_colours(model: SparseModel, entries: Sequence[ImageRecord]) -> np.ndarray:
    """(P, 3) uint8: the mean over each track."""
    sums = np.zeros(model.xyz.shape)
    for photo, rows in group_rows(model.observations["image"]):
        entry, seen = entries[photo], model.observations[rows]
        picture = cv2.imdecode(entry.read("thumbnail"), cv2.IMREAD_COLOR)[..., ::-1]  # type: ignore[index]
        size = np.array(picture.shape[1::-1])
        x, y = ((from_colmap(seen["xy"], entry) + 0.5) * size / entry.size).astype(int).clip(0, size - 1).T
        np.add.at(sums, seen["point"], picture[y, x])
    return np.rint(sums / model.track_lengths()[:, None]).astype(np.uint8)


def write_model(model: pycolmap.Reconstruction, colours: np.ndarray, folder: Path, cloud: Path) -> None:
    for index, colour in enumerate(colours, 1):
        model.point3D(index).color = colour
    model.update_point_3d_errors()
    folder.mkdir(parents=True, exist_ok=True)
    # COLMAP does not notice a full disk.
    keypoints = sum(image.num_points2D() for image in model.images.values())
    require_space(cloud, _BYTES_A_KEYPOINT * keypoints + _BYTES_A_POINT * len(colours))
    model.write(folder)
    model.export_PLY(cloud)
