"""A video as a folder of photos: its sharpest frames, spaced by how far the view has moved."""

import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import write_pixels
from anyview.media.video import stream_frames
from anyview.progress import Listener, Progress
from anyview.storage import own_record, refuse_foreign, write_atomically
from anyview.viewgraph.tasks import file_digest

FRAMES, _RECORD = "frames", "frames.json"
_FORMAT, _VERSION = "anyview-frames", 1
_SIDE = 480  # at which motion and sharpness are measured
_SPACING = 0.05, 0.1  # of that side: the sharpest frame is taken among those that have moved so far
_CORNERS, _FEWEST = 200, 12


def _step(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Corners, and how each moved; None when the view is lost."""
    corners = cv2.goodFeaturesToTrack(before, _CORNERS, 0.01, 10)
    if corners is None:
        return None
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy())
    kept = is_found[:, 0] > 0
    return (corners[kept, 0], (moved - corners)[kept, 0]) if kept.sum() >= _FEWEST else None


def pick_frames(video: Path) -> Iterator[tuple[int, np.ndarray]]:
    """Each picked frame's number and pixels."""
    before, travel, taken = None, np.zeros((9, 2)), None
    best: tuple[float, int, np.ndarray, np.ndarray] | None = None
    for number, frame in enumerate(stream_frames(video, None)):
        pixels = frame.read()
        zoom = min(1, _SIDE / max(pixels.shape))
        grey = cv2.resize(
            cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
        )
        if before is not None and before.shape == grey.shape and (step := _step(before, grey)):
            # Summed with signs, in each ninth of the picture: a shake cancels, and a walk ahead does not.
            cells = (3 * step[0] / grey.shape[::-1]).astype(int).clip(0, 2) @ (1, 3)
            travel = travel + [
                np.median(step[1][cells == cell] if cell in cells else step[1], axis=0) for cell in range(9)
            ]
        elif before is not None and grey.std() > 1:
            travel = travel + _SPACING[0] * max(grey.shape)
        before = grey
        moved = np.quantile(np.linalg.norm(travel - (0 if taken is None else taken), axis=1), 0.7) / max(
            grey.shape
        )
        moved += _SPACING[0] * (taken is None)
        sharpness = float(cv2.Laplacian(grey, cv2.CV_32F).var())
        if moved >= _SPACING[0] and (best is None or sharpness > best[0]):
            best = sharpness, number, pixels, travel
        if moved >= _SPACING[1] and best is not None:
            yield best[1:3]
            taken, best = best[3], None
    if best is not None:
        yield best[1:3]


def extract_frames(video: Path, out: Path, listener: Listener | None) -> list[str]:
    """The frames' names in `out`/frames. They are picked again only when the video has changed."""
    folder, content = out / FRAMES, file_digest(video)
    if not (record := own_record(folder / _RECORD, _FORMAT)):
        refuse_foreign(folder, [path.name for path in folder.glob("[!.]*")])
    elif record.get("video") == content and all((folder / name).exists() for name in record["names"]):
        return record["names"]
    about, names = {"format": _FORMAT, "version": _VERSION}, []
    write_atomically(folder / _RECORD, json.dumps(about).encode())
    for stale in folder.glob(f"frame-{'[0-9]' * 6}.jpg"):
        stale.unlink()
    for number, pixels in pick_frames(video):
        names.append(f"frame-{number:06}.jpg")
        write_pixels(folder / names[-1], pixels)
        if listener:
            listener(Progress("frames", len(names), len(names) + 1, None))
    if len(names) < 2:
        raise AnyviewError(f"{video}: the camera did not move, so there is no baseline to give depth")
    write_atomically(folder / _RECORD, json.dumps(about | {"video": content, "names": names}).encode())
    return names
