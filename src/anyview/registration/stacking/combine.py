"""The mean or median of aligned frames, in memory that does not grow with their number."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from anyview.media.images import Image, Tile
from anyview.registration.sampling.warp import saturate_cast

COMBINE_METHODS = ("mean", "median")
_MEDIAN_CHUNK_SAMPLES = 2_000_000  # of all frames together, which are sorted at once
_SAMPLE_TYPE = np.dtype(np.float32)


def _with_bands(pixels: np.ndarray, count: int) -> np.ndarray:
    """Drop or add the alpha band by which a frame may differ from the reference."""
    if pixels.shape[2] >= count:
        return pixels[..., :count]
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    return np.dstack([pixels, np.full_like(pixels[..., 0], opaque)])


class Combiner:
    """Combines each pixel over the frames that have data there. For a median, they wait in `scratch`."""

    def __init__(self, like: Image, method: str, scratch: Path) -> None:
        width, height = like.size
        self._like, self._method = like, method
        self._shape = height, width, like.bands
        self._spool = scratch / "frames.raw"
        self._frame_count = 0
        self._sums = np.zeros(self._shape)
        self._counts = np.zeros(self._shape, np.uint32)

    def add(self, tiles: Iterable[Tile]) -> None:
        """Take in one aligned frame."""
        frame = np.empty(self._shape, _SAMPLE_TYPE)
        for left, top, pixels, has_data in tiles:
            pixels = _with_bands(pixels, self._like.bands)
            values = np.ma.filled(self._like.masked(pixels).astype(_SAMPLE_TYPE), np.nan)
            values[~has_data] = np.nan
            if self._like.metadata.has_alpha:
                values[pixels[..., -1] == 0] = np.nan
            frame[top : top + len(pixels), left : left + pixels.shape[1]] = values
        self._frame_count += 1
        self._counts += np.isfinite(frame)
        if self._method == "median":
            with self._spool.open("ab") as spool:
                spool.write(frame.data)
        else:
            self._sums += np.nan_to_num(frame)

    def _medians(self) -> Iterator[np.ndarray]:
        length = max(1, _MEDIAN_CHUNK_SAMPLES // self._frame_count)
        with self._spool.open("rb") as spool:
            for start in range(0, self._counts.size, length):
                counts = self._counts.ravel()[start : start + length].astype(int)
                values = np.empty((self._frame_count, len(counts)), _SAMPLE_TYPE)
                for frame, row in enumerate(values):
                    spool.seek(_SAMPLE_TYPE.itemsize * (frame * self._counts.size + start))
                    spool.readinto(row.data)
                values.sort(0)  # NaN goes last
                yield np.take_along_axis(values, np.array([(counts - 1) // 2, counts // 2]), 0).mean(0)

    def result(self) -> Tile:
        """Give the combined image, in the reference's type."""
        if self._method == "median":
            values = np.concatenate(list(self._medians())).reshape(self._shape)
        else:
            values = self._sums / np.maximum(self._counts, 1)
        pixels = saturate_cast(np.nan_to_num(values), self._like.dtype, self._like.nodata)
        pixels[self._counts == 0] = self._like.nodata or 0
        return Tile(0, 0, pixels, self._counts.max(2) > 0)
