"""Sequences of joints, from .npy files, NTU RGB+D's .skeleton files and arrays."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError, NobodyError
from anyview.media.arrays import as_array, is_array
from anyview.media.tables.text import read_text
from anyview.media.video.frame import Frame
from anyview.media.video.sources import DEFAULT_FPS, MOST_SLOTS, VideoSource, check_fps

MOST_PEOPLE = 2
_MAX_METRES = 10  # from a depth camera; flat joints in pixels are larger, and seldom negative


def _ntu_bodies(path: Path) -> np.ndarray:
    """A count of frames; in each, a count of bodies; for each, a line that opens with its ID, and joints."""
    lines = (line.split() for line in read_text(path).splitlines() if line.strip())
    bodies: dict[str, dict[int, list[list[float]]]] = defaultdict(dict)
    try:
        for frame in range(count := int(next(lines)[0])):
            for _ in range(int(next(lines)[0])):
                body, joints = next(lines)[0], int(next(lines)[0])
                bodies[body][frame] = [[float(value) for value in next(lines)[:3]] for _ in range(joints)]
        if not bodies:
            raise NobodyError(f"{path}: shows nobody")
        longest = sorted(bodies.values(), key=len, reverse=True)[:MOST_SLOTS]
        points = np.full((len(longest), count, joints, 3), np.nan)
        for slot, poses in zip(points, longest, strict=True):
            slot[list(poses)] = list(poses.values())
    except (StopIteration, ValueError) as error:
        raise AnyviewError(f"{path}: not a whole .skeleton file of NTU RGB+D") from error
    return points.swapaxes(0, 1)


def _stored(source: VideoSource, name: str) -> np.ndarray:
    if not isinstance(source, str | os.PathLike):
        try:
            return as_array(source if is_array(source) or not isinstance(source, Iterable) else list(source))
        except ValueError as error:
            raise AnyviewError(f"{name}: its frames differ in shape") from error
    if Path(source).suffix.lower() == ".skeleton":
        return _ntu_bodies(Path(source))
    try:
        return np.lib.format.open_memmap(Path(source), "r")
    except (OSError, ValueError) as error:
        raise AnyviewError(f"{name}: not a readable .npy file of joints ({error})") from error


def _without_zeros(points: np.ndarray) -> np.ndarray:
    """Write NaN for the joints of (T, J, C) that are all zeros, as pose estimators write those they miss.

    One joint that is always zero, in the midst of the others, is the root about which they are given.
    """
    is_zero = (points == 0).all(2)
    is_always_zero = is_zero.all(0)
    others = points[~is_zero & np.isfinite(points).all(2)]
    if is_always_zero.sum() == 1 and len(others) and np.all(others.min(0) * others.max(0) <= 0):
        is_zero[:, is_always_zero] = False
        is_zero[is_zero[:, ~is_always_zero].all(1)] = True
    return np.where(is_zero[..., None], np.nan, points)


def _filled(points: np.ndarray) -> np.ndarray:
    """(T, J, C). A missing joint keeps its place in the body; one that is never seen lies at its centre."""
    is_seen = np.isfinite(points).all(2)
    if is_seen.all():
        return points
    times, ever = np.arange(len(points)), is_seen.any(0)

    def bridged(values: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(times, times[known], column) for column in values[known].T])

    visible, anyone = np.where(is_seen[..., None], points, 0.0), is_seen.any(1)
    counts, offsets = np.maximum(is_seen.sum(1), 1)[:, None], np.zeros(points.shape)
    offsets[:] = visible[counts.argmax()] - visible[counts.argmax()].sum(0) / counts.max()
    offsets[:, ~ever] = 0
    # The centroid of the visible joints is biased, so alternate between the centre and each joint's offset.
    for _ in range(5):
        centre = bridged(((visible - offsets) * is_seen[..., None]).sum(1) / counts, anyone)
        for joint in np.flatnonzero(ever):
            offsets[:, joint] = bridged(visible[:, joint] - centre, is_seen[:, joint])
    return centre[:, None] + offsets


def read_skeletons(source: VideoSource) -> tuple[str, list[np.ndarray]]:
    """Its name, and each person's (frames, joints, 2 or 3), from the one who moves most."""
    name = str(source) if isinstance(source, str | os.PathLike) else "the skeleton"
    points = _stored(source, name)
    if points.ndim not in (3, 4) or not points.size or points.shape[-1] not in (2, 3):
        raise AnyviewError(f"{name}: must be (frames, [people,] joints, 2 or 3), not {points.shape}")
    if points.dtype.kind not in "iuf" or np.isinf(points).any():
        raise AnyviewError(f"{name}: joints must be finite numbers, or NaN where they are missing")
    if (
        points.ndim == 4
        and points.shape[::3] == (3, 2)
        and np.nanmin(points) < 0
        and np.nanmax(points) < _MAX_METRES
    ):
        raise AnyviewError(
            f"{name}: {points.shape} looks like ST-GCN's (xyz, frames, joints, people); "
            "save array.transpose(3, 1, 2, 0)"
        )
    people = [points]
    if points.ndim == 4:  # mmaction2 puts people first
        slots = points if points.shape[0] < points.shape[1] else points.swapaxes(0, 1)
        if len(slots) > MOST_SLOTS:
            raise AnyviewError(f"{name}: is past the limit of {MOST_SLOTS} people, with {points.shape}")
        people = list(slots)
    people = [_filled(one) for one in map(_without_zeros, people) if np.isfinite(one).all(2).any()]
    if not people:
        raise NobodyError(f"{name}: shows nobody")
    if len(people) > 1:
        people.sort(key=lambda one: -(one - one.mean(1, keepdims=True)).var(0).sum())
    return name, people


def stream_skeletons(
    source: VideoSource, joints: int, fps: float = DEFAULT_FPS, people: int = 1, is_flat: bool = False
) -> Iterator[Frame]:
    """(people * joints, 3) float32 frames; z is 0 if `is_flat`. Someone who is alone fills both places."""
    check_fps(fps)
    name, found = read_skeletons(source)
    if found[0].shape[1] != joints or found[0].shape[2] < 3 - is_flat:
        raise AnyviewError(f"{name}: must be (frames, {joints}, {3 - is_flat}), not {found[0].shape}")

    def read(index: int) -> np.ndarray:
        pose = np.concatenate([one[index] for one in (found * people)[:people]], dtype=np.float32)
        return np.pad(pose[:, :2], ((0, 0), (0, 1))) if is_flat else pose

    return (Frame((index + 1) / fps, partial(read, index)) for index in range(len(found[0])))
