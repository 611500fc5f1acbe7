"""The mean or median of aligned frames, in memory that does not grow with their number."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anyview.media.images.raster import Raster, Tile
from anyview.registration.sampling.warp import saturate_cast

_SAMPLES = 2_000_000  # held at once


class Combiner:
    """A pixel counts only in the frames that have data there. For a median, they wait in a file."""

    def __init__(self, like: Raster, method: str, folder: Path) -> None:
        self.like, self.shape, self.frames = like, (*like.grid.size[::-1], like.bands), 0
        self.spool = tempfile.TemporaryFile(dir=folder) if method == "median" else None  # noqa: SIM115
        self.sums, self.counts = np.zeros(self.shape), np.zeros(self.shape, np.uint32)

    def add(self, tiles: list[Tile]) -> None:
        frame = np.empty(self.shape, np.float32)
        for left, top, pixels, covered in tiles:
            values = np.ma.filled(self.like.masked(pixels).astype(np.float32), np.nan)
            values[~covered | (pixels[..., -1] == 0) * self.like.has_alpha] = np.nan
            frame[top : top + len(pixels), left : left + pixels.shape[1]] = values
        self.frames, self.counts = self.frames + 1, self.counts + np.isfinite(frame)
        if self.spool:
            self.spool.write(frame.data)
        else:
            self.sums += np.nan_to_num(frame)

    def _medians(self) -> Iterator[np.ndarray]:
        assert self.spool is not None
        length, counts = max(1, _SAMPLES // self.frames), self.counts.ravel().astype(int)
        for start in range(0, len(counts), length):
            own = counts[start : start + length]
            values = np.empty((self.frames, len(own)), np.float32)
            for frame, row in enumerate(values):
                self.spool.seek(4 * (frame * len(counts) + start))
                self.spool.readinto(row.data)
            values.sort(0)  # NaN goes last
            yield np.take_along_axis(values, np.array([(own - 1) // 2, own // 2]), 0).mean(0)
        self.spool.close()

    def result(self) -> Tile:
        if self.spool:
            values = np.concatenate(list(self._medians())).reshape(self.shape)
        else:
            values = self.sums / np.maximum(self.counts, 1)
        pixels = saturate_cast(np.nan_to_num(values), self.like.dtype, self.like.nodata)
        pixels[self.counts == 0] = self.like.nodata or 0
        return Tile(0, 0, pixels, self.counts.max(2) > 0)
