"""Flow fields on disk, written strip by strip so that their size does not matter."""

import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

Strips = Callable[[], Iterable[np.ndarray]]  # each (rows, W, 3): flow x, flow y and confidence
_NPZ_VERSION = 1


def write_flo(path: Path, size: tuple[int, int], strips: Strips) -> None:
    """Middlebury's format: a tag, width, height, then (u, v) row by row, all little-endian."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"PIEH" + np.array(size, "<i4").tobytes())
        for strip in strips():
            file.write(strip[..., :2].astype("<f4").tobytes())


def write_npz(path: Path, size: tuple[int, int], strips: Strips) -> None:
    """NumPy's format, with the arrays `version`, `flow` (H, W, 2) and `confidence` (H, W)."""
    arrays = {"flow": ((*size[::-1], 2), slice(0, 2)), "confidence": (size[::-1], slice(2, 3))}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open("version.npy", "w") as member:
            np.save(member, _NPZ_VERSION)
        for name, (shape, channels) in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(member, header)
                for strip in strips():
                    member.write(strip[..., channels].astype("<f4").tobytes())
