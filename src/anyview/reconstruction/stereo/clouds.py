"""The dense cloud as a binary PLY file, written and read a part at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

# One vertex, laid out as in the fused clouds of COLMAP.
POINT = np.dtype([("xyz", "<f4", 3), ("normal", "<f4", 3), ("rgb", "u1", 3)])
_POINTS_PER_CHUNK = 1_000_000


def _header(count: int) -> bytes:
    properties = [f"float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")]
    properties += [f"uchar {name}" for name in ("red", "green", "blue")]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {count}"]
    return "\n".join([*lines, *(f"property {one}" for one in properties), "end_header", ""]).encode()


def write_cloud(path: Path, chunks: Iterable[np.ndarray], count: int) -> None:
    """Write arrays of `POINT`, which have `count` points in all."""
    with path.open("wb") as file:
        file.write(_header(count))
        for chunk in chunks:
            file.write(chunk.tobytes())


def holds_cloud(path: Path, count: int) -> bool:
    """Whether the file is as long as one of `count` points."""
    return path.stat().st_size == len(_header(count)) + count * POINT.itemsize


def read_cloud(path: Path, count: int) -> Iterator[np.ndarray]:
    """Yield the `count` points of a file that `write_cloud` wrote, as arrays of `POINT`."""
    with path.open("rb") as file:
        file.seek(len(_header(count)))
        while content := file.read(_POINTS_PER_CHUNK * POINT.itemsize):
            yield np.frombuffer(content, POINT)
