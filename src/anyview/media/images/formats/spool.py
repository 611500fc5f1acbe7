"""Pixels that wait in a temporary file, so that a large result is never held whole."""

import tempfile
from pathlib import Path
from typing import Self

import numpy as np

from anyview.media.images.image import PixelSource
from anyview.media.images.windows import Window


class Spool(PixelSource):
    """Bands of one size and type, each stored row by row. What was never written reads as zero.

    It uses plain reads and writes: on a full disk, a memory map would kill the process.
    """

    def __init__(self, folder: Path, size: tuple[int, int], dtype: np.dtype) -> None:
        self.size, self._dtype = size, dtype
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def _seek(self, band: int, row: int, column: int = 0) -> None:
        width, height = self.size
        self._file.seek(self._dtype.itemsize * ((int(band) * height + row) * width + column))

    def write(self, bands: np.ndarray, left: int, top: int, pixels: np.ndarray) -> None:
        """Store (h, w, len(bands)) values with their top-left pixel here."""
        for index, band in enumerate(bands):
            plane = np.ascontiguousarray(pixels[..., index], self._dtype)
            is_full_width = plane.shape[1] == self.size[0]
            for row, values in enumerate([plane] if is_full_width else plane, top):
                self._seek(band, row, left)
                self._file.write(values.tobytes())

    def read(self, bands: np.ndarray, window: Window) -> np.ndarray:
        rows = np.zeros((len(bands), window.height, self.size[0]), self._dtype)
        for band, plane in zip(bands, rows, strict=True):
            self._seek(band, window.top)
            self._file.readinto(plane.view(np.uint8).data)
        return np.moveaxis(rows[:, :, window.left : window.right], 0, 2)
