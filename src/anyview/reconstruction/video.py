"""Keyframe selection: a video's sharpest frames, spaced by how far the view has moved."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import write_pixels
from anyview.media.video import stream_frames
from anyview.output import Output, file_hash, read_record, write_record
from anyview.progress import Listener, Meter

FRAMES = "frames"
_RECORD = f"{FRAMES}/frames.json"
_FORMAT = "anyview-frames"
_VERSION = 1
_GRID_SIDE = 3  # cells, in each of which motion is summed apart


@dataclass(frozen=True)
class KeyframeOptions:
    analysis_side: int = 480  # pixels; the longer side at which motion and sharpness are measured
    # The sharpest frame is taken among those that have moved between these shares of that side.
    min_motion: float = 0.05
    max_motion: float = 0.1
    motion_quantile: float = 0.7  # of the grid's cells
    max_corners: int = 200  # tracked by Lucas-Kanade
    min_tracked_corners: int = 12  # with fewer, the view is lost
    corner_quality: float = 0.01  # of the best corner's response
    corner_spacing: int = 10  # pixels
    blank_max_deviation: float = 1.0  # grey levels; a lost view counts as motion unless it is blank


_OPTIONS = KeyframeOptions()


class Keyframe(NamedTuple):
    number: int
    pixels: np.ndarray
    sharpness: float  # the variance of the Laplacian
    displacement: np.ndarray  # (cells, 2) since the video began


def _cell_motion(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """(cells, 2): the median optical flow of corners in each cell. None when the view is lost."""
    corners = cv2.goodFeaturesToTrack(
        before, _OPTIONS.max_corners, _OPTIONS.corner_quality, _OPTIONS.corner_spacing
    )
    if corners is None or before.shape != after.shape:
        return None
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy())
    tracked = is_found[:, 0] > 0
    if tracked.sum() < _OPTIONS.min_tracked_corners:
        return None
    flow = (moved - corners)[tracked, 0]
    places = (_GRID_SIDE * corners[tracked, 0] / after.shape[::-1]).astype(int).clip(0, _GRID_SIDE - 1)
    cells = places @ (1, _GRID_SIDE)
    return np.array(
        [np.median(flow[cells == cell] if cell in cells else flow, axis=0) for cell in range(_GRID_SIDE**2)]
    )


def select_keyframes(video: Path) -> Iterator[Keyframe]:
    # Motion is summed with its sign in each cell, so that a shake cancels and a walk ahead does not.
    displacement = np.zeros((_GRID_SIDE**2, 2))
    before, last, best = None, None, None
    for number, frame in enumerate(stream_frames(video, None)):
        pixels = frame.read()
        zoom = min(1, _OPTIONS.analysis_side / max(pixels.shape))
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        if before is not None and (flow := _cell_motion(before, grey)) is not None:
            displacement = displacement + flow
        elif before is not None and grey.std() > _OPTIONS.blank_max_deviation:
            displacement = displacement + _OPTIONS.min_motion * max(grey.shape)
        before = grey

        distances = np.linalg.norm(displacement - (0 if last is None else last.displacement), axis=1)
        motion = np.quantile(distances, _OPTIONS.motion_quantile) / max(grey.shape)
        if last is None:  # the very first frame may be taken
            motion += _OPTIONS.min_motion
        sharpness = float(cv2.Laplacian(grey, cv2.CV_32F).var())
        if motion >= _OPTIONS.min_motion and (best is None or sharpness > best.sharpness):
            best = Keyframe(number, pixels, sharpness, displacement)
        if motion >= _OPTIONS.max_motion and best is not None:
            yield best
            last, best = best, None
    if best is not None:
        yield best


def extract_frames(
    video: Path, folder: Path, out: Output, listener: Listener | None
) -> tuple[Path, list[str]]:
    """The folder that holds the keyframes now, and their names. Those of this same video are kept."""
    content = file_hash(video)
    if out.is_intact(_RECORD):
        record = read_record(folder / _RECORD, _FORMAT, _VERSION)
        names = record.get("names", [])
        if record.get("video") == content and all((folder / FRAMES / name).exists() for name in names):
            out.keep(f"{FRAMES}/*")
            return folder / FRAMES, names

    out.claim(_RECORD)
    out.supersede(f"{FRAMES}/*")
    names, meter = [], Meter(listener, "frames", None)
    for keyframe in select_keyframes(video):
        names.append(f"frame-{keyframe.number:06}.jpg")
        out.claim(f"{FRAMES}/{names[-1]}")
        write_pixels(out.stage(f"{FRAMES}/{names[-1]}"), keyframe.pixels)
        meter.advance(1)
    if len(names) < 2:
        raise AnyviewError(f"{video}: the camera did not move, so there is no baseline to give depth")
    write_record(out.stage(_RECORD), _FORMAT, _VERSION, video=content, names=names)
    return out.stage(_RECORD).parent, names
