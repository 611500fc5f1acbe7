"""What the report shows of a collection, cut to a size that a browser can open."""

import base64
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from anyview.collection.graph import Graph
from anyview.collection.result import Collection

MAX_PICTURES, MAX_DRAWN_PAIRS = 1500, 10_000
_MATCHES_DRAWN, _POINTS_DRAWN = 60, 30_000


def _spread(count: int, limit: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, limit)).astype(int)


def _model(model: Any) -> dict[str, Any]:
    """Centred, scaled to about 1, and rotated so that the first camera looks into the screen."""
    ids = sorted(model.points3D)
    points = [model.points3D[ids[index]] for index in _spread(len(ids), _POINTS_DRAWN)]
    images = [model.images[image_id] for image_id in sorted(model.reg_image_ids())]
    centres = np.array([image.projection_center() for image in images])
    xyz = np.array([point.xyz for point in points]).reshape(-1, 3)
    middle = np.median(np.vstack([xyz, centres]), axis=0)
    size = max(
        np.percentile(np.linalg.norm(cloud - middle, axis=1), 90) for cloud in (xyz, centres) if len(cloud)
    )
    view = images[0].cam_from_world().rotation.matrix().T / (size or 1)
    cameras = []
    for image, centre in zip(images, centres, strict=True):
        camera = image.camera
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (camera.width, camera.height) / 2
        rays = np.column_stack([corners / camera.mean_focal_length(), np.ones(4)])
        frustum = np.vstack([centre, centre + 0.08 * size * rays @ image.cam_from_world().rotation.matrix()])
        cameras.append(
            {"photo": image.image_id - 1, "corners": ((frustum - middle) @ view).round(3).tolist()}
        )
    return {
        "cameras": cameras,
        "points": ((xyz - middle) @ view).round(3).tolist(),
        "colours": [f"#{bytes(point.color).hex()}" for point in points],
        "pointCount": len(ids),
        "error": round(model.compute_mean_reprojection_error(), 2),
    }


def overview(graph: Graph, result: Collection, models: Sequence[Any]) -> dict[str, Any]:
    @lru_cache(maxsize=MAX_PICTURES)
    def places(index: int) -> np.ndarray:
        """In thousandths of the picture."""
        entry = graph.entries[index]
        return np.rint(1000 * (entry.read("keypoints") + 0.5) / entry.size).astype(np.int16)

    drawable = (pair for pair in graph.links() if pair[1] < MAX_PICTURES)
    drawn = set(sorted(drawable, key=lambda pair: -graph.counts[pair])[:MAX_DRAWN_PAIRS])
    links = []
    for a, b in graph.links():
        lines = []
        if (a, b) in drawn:
            rows = graph.matches((a, b))
            rows = rows[_spread(len(rows), _MATCHES_DRAWN)]
            lines = np.hstack([places(a)[rows["index0"]], places(b)[rows["index1"]]]).tolist()
        links.append({"a": a, "b": b, "count": graph.counts[a, b], "lines": lines})
    return {
        "photos": [
            {
                "name": entry.name,
                "jpeg": base64.b64encode(entry.read("thumbnail").tobytes()).decode()
                if index < MAX_PICTURES
                else "",
            }
            for index, entry in enumerate(graph.entries)
        ],
        "groups": graph.groups(),
        "links": links,
        "tried": len(graph.counts),
        "leftOut": list(result.left_out.items()),
        "warnings": result.warnings,
        "models": [_model(model) for model in models],
    }
