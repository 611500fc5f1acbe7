"""What the report shows of a collection, cut to a size that a browser can open."""

import base64
import io
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from anyview.reconstruction.record import ModelSummary, read_sparse_model
from anyview.reconstruction.run import FinishedRun
from anyview.reconstruction.sparse import SparseModel, group_rows, pixels_per_radian
from anyview.viewgraph.store.features import ImageRecord

MAX_THUMBNAILS = 1500
MAX_DRAWN_PAIRS = 10_000
_MATCHES_DRAWN = 60  # of each pair
_POINTS_DRAWN = 30_000  # of each model
_MAX_SHARP_THUMBNAILS = 300  # with more images, each is shrunk
_SMALL_THUMBNAIL_SIDE = 360  # pixels
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def _spread(count: int, limit: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, limit)).astype(int)


def upright_axes(summary: ModelSummary, model: SparseModel) -> np.ndarray:
    """Rows: the right, ahead and up of the view, in the model. On the map they are east, north and up."""
    if summary.crs:
        return np.eye(3)
    up, rotations = (
        np.array(summary.up),
        np.array([pose.rotation.matrix() for pose in model.poses.values()]),
    )
    right = rotations[len(rotations) // 2, 0]
    right = (
        right - (right @ up) * up
        if abs(right @ up) < 0.9
        else np.cross(rotations[len(rotations) // 2, 2], up)
    )
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(up, right), up])


def drawn_model(folder: Path, summary: ModelSummary) -> dict[str, Any]:
    """Upright, about its middle, in units of its size."""
    stored = read_sparse_model(folder)
    model, ids = SparseModel.from_colmap(stored), sorted(stored.point3D_ids())
    drawn, centres, errors = _spread(len(ids), _POINTS_DRAWN), model.centres(), model.reprojection_errors()
    bounds = np.vstack([np.percentile(model.xyz, [3, 97], axis=0), centres])
    middle, size = (bounds.min(0) + bounds.max(0)) / 2, np.linalg.norm(np.ptp(bounds, axis=0)) / 2
    view, cameras = upright_axes(summary, model).T / size, []
    for image, rows in group_rows(model.observations["image"]):
        camera, pose = model.cameras[image], model.poses[image]
        half = np.minimum(np.array([camera.width, camera.height]) / 2 / pixels_per_radian(camera), 1)
        rays = np.column_stack([_CORNERS * half, np.ones(4)]) @ pose.rotation.matrix()
        frustum = model.centre(image) + np.vstack([np.zeros(3), 0.06 * size * rays])
        cameras.append(
            {
                "photo": image,
                "corners": ((frustum - middle) @ view).round(3).tolist(),
                "points": len(rows),
                "error": round(float(errors[rows].mean()), 2),
                "focal": round(pixels_per_radian(camera)),
            }
        )
    return {
        "cameras": cameras,
        "points": ((model.xyz[drawn] - middle) @ view).round(3).tolist(),
        "colours": [f"#{bytes(stored.point3D(ids[index]).color).hex()}" for index in drawn],
        "pointCount": len(ids),
        "error": round(summary.reprojection_error, 2),
        "size": size,
        "crs": summary.crs,
        "gps_rms": summary.gps_rms,
        "control_points": [asdict(point) for point in summary.control_points],
    }


def _thumbnail(image: ImageRecord, count: int) -> str:
    """The more images, the smaller each, so that the page stays within what a browser opens."""
    jpeg = image.read("thumbnail").tobytes()
    if count > _MAX_SHARP_THUMBNAILS:
        thumbnail, smaller = Image.open(io.BytesIO(jpeg)), io.BytesIO()
        thumbnail.thumbnail((_SMALL_THUMBNAIL_SIDE, _SMALL_THUMBNAIL_SIDE))
        thumbnail.save(smaller, "JPEG", quality=65)
        jpeg = smaller.getvalue()
    return base64.b64encode(jpeg).decode()


def overview(run: FinishedRun) -> dict[str, Any]:
    """The data of collection.html."""
    graph, result = run.graph, run.result

    @lru_cache(maxsize=MAX_THUMBNAILS)
    def places(index: int) -> np.ndarray:
        """In thousandths of the image."""
        image = graph.images[index]
        return np.rint(1000 * (image.read("keypoints") + 0.5) / image.size).astype(np.int16)

    drawable = (pair for pair in graph.links() if pair[1] < MAX_THUMBNAILS)
    drawn = set(sorted(drawable, key=lambda pair: -graph.counts[pair])[:MAX_DRAWN_PAIRS])
    links = []
    for a, b in graph.links():
        lines = []
        if (a, b) in drawn:
            rows = graph.link((a, b)).rows
            rows = rows[_spread(len(rows), _MATCHES_DRAWN)]
            lines = np.hstack([places(a)[rows["index0"]], places(b)[rows["index1"]]]).tolist()
        links.append({"a": a, "b": b, "count": graph.counts[a, b], "lines": lines})
    return {
        "photos": [
            {
                "name": image.name,
                "jpeg": _thumbnail(image, len(graph.images)) if index < MAX_THUMBNAILS else "",
            }
            for index, image in enumerate(graph.images)
        ],
        "groups": graph.groups(),
        "links": links,
        "tried": len(graph.counts),
        "leftOut": list((result.left_out | run.record.left_out).items()),
        "warnings": result.warnings,
        "falseLinks": run.record.false_links,
        "models": [
            drawn_model(run.models_folder / f"sparse/{index}", summary)
            for index, summary in enumerate(run.record.models)
        ],
    }
