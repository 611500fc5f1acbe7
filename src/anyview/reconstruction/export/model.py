"""Writing a sparse model as COLMAP's files and a coloured point cloud."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from anyview.reconstruction.colmap.model_files import write_binary_model, write_ply
from anyview.reconstruction.pixel_frames import from_colmap
from anyview.reconstruction.sparse import SparseModel, group_rows
from anyview.viewgraph.store.features import ImageRecord


def point_colours(model: SparseModel, records: Sequence[ImageRecord]) -> np.ndarray:
    """Return (P, 3) uint8 RGB colours: each track's mean in the images' thumbnails."""
    sums = np.zeros(model.xyz.shape)
    for image, rows in group_rows(model.observations["image"]):
        record, observed = records[image], model.observations[rows]
        thumbnail = cv2.imdecode(record.read("thumbnail"), cv2.IMREAD_COLOR)[..., ::-1]  # type: ignore[index]
        thumbnail_size = np.array(thumbnail.shape[1::-1])
        in_thumbnail = (from_colmap(observed["xy"], record) + 0.5) * thumbnail_size / record.size
        x, y = in_thumbnail.astype(int).clip(0, thumbnail_size - 1).T
        np.add.at(sums, observed["point"], thumbnail[y, x])
    return np.rint(sums / model.track_lengths()[:, None]).astype(np.uint8)


def write_model(
    reconstruction: pycolmap.Reconstruction, colours: np.ndarray, folder: Path, ply: Path
) -> None:
    """Set the points' colours and errors in a reconstruction, and write it.

    Args:
        reconstruction: A result of `SparseModel.to_colmap`.
        colours: The points' (P, 3) uint8 RGB colours.
        folder: The folder for COLMAP's binary files.
        ply: The file for the point cloud.

    Raises:
        WriteError: A file was not written whole.
    """
    for point_id, colour in enumerate(colours, 1):
        reconstruction.point3D(point_id).color = colour
    reconstruction.update_point_3d_errors()
    write_binary_model(reconstruction, folder)
    write_ply(reconstruction, ply)
