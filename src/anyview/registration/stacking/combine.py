"""Combining aligned frames into one. Only exposure fusion needs memory that grows with their number."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO, Literal, Protocol, get_args

import cv2
import numpy as np
from scipy import ndimage

from anyview.errors import AnyviewError
from anyview.media.images import Image, Tile
from anyview.registration.sampling.warp import saturate_cast

CombineMethod = Literal["mean", "median", "max", "focus", "fusion"]
COMBINE_METHODS = get_args(CombineMethod)
MAX_FUSED_SAMPLES = 400_000_000  # of all frames together
_MEDIAN_CHUNK_SAMPLES = 2_000_000  # of all frames together, which are sorted at once
_COARSEST_SIDE = 32  # pixels, at the top of a focus stack's pyramid
_MIN_LEVELS = 3
_SHARPNESS_SIGMA = 2.0  # samples of each level, over which its energy is pooled


class _Accumulator(Protocol):
    def add(self, frame: np.ndarray) -> None:
        """Take in (H, W, bands) floats, which are NaN where the frame has no data."""

    def result(self, counts: np.ndarray) -> np.ndarray:
        """Give the combined values. `counts` says how many frames had data at each."""


class _Mean:
    def __init__(self) -> None:
        self._sums: np.ndarray = np.zeros(())

    def add(self, frame: np.ndarray) -> None:
        self._sums = self._sums + np.nan_to_num(frame).astype(np.float64)

    def result(self, counts: np.ndarray) -> np.ndarray:
        return self._sums / np.maximum(counts, 1)


class _Maximum:
    def __init__(self) -> None:
        self._highest: np.ndarray = np.full((), np.nan)

    def add(self, frame: np.ndarray) -> None:
        self._highest = np.fmax(self._highest, frame)

    def result(self, counts: np.ndarray) -> np.ndarray:
        return self._highest


class _Median:
    """The frames wait in a file, from which a part of each is read at a time."""

    def __init__(self, spool: BinaryIO, dtype: np.dtype) -> None:
        self._spool, self._dtype, self._frame_count = spool, dtype, 0

    def add(self, frame: np.ndarray) -> None:
        self._spool.write(frame.data)
        self._frame_count += 1

    def _parts(self, all_counts: np.ndarray) -> Iterator[np.ndarray]:
        length = max(1, _MEDIAN_CHUNK_SAMPLES // self._frame_count)
        for start in range(0, len(all_counts), length):
            counts = all_counts[start : start + length].astype(int)
            values = np.empty((self._frame_count, len(counts)), self._dtype)
            for frame, row in enumerate(values):
                self._spool.seek(self._dtype.itemsize * (frame * len(all_counts) + start))
                row[:] = np.frombuffer(self._spool.read(row.nbytes), self._dtype)
            values.sort(0)  # NaN goes last
            yield np.take_along_axis(values, np.array([(counts - 1) // 2, counts // 2]), 0).mean(0)

    def result(self, counts: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self._parts(counts.ravel()))).reshape(counts.shape)


def _gaps_filled(frame: np.ndarray) -> np.ndarray:
    """Repeat the nearest values into missing data, whose edge a pyramid would take for detail."""
    is_missing = np.isnan(frame).any(2)
    if is_missing.any():
        frame = frame[
            tuple(ndimage.distance_transform_edt(is_missing, return_distances=False, return_indices=True))
        ]
    return np.nan_to_num(frame)


def _enlarged(level: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.pyrUp(level, dstsize=like.shape[1::-1]).reshape(like.shape)


class _Focus:
    """At each level of a Laplacian pyramid, keep the frame that has the most energy there."""

    def __init__(self) -> None:
        self._levels: list[np.ndarray] = []
        self._energies: list[np.ndarray] = []
        self._coarsest, self._frame_count = np.zeros(()), 0

    def add(self, frame: np.ndarray) -> None:
        has_data, level, index = np.isfinite(frame).all(2).astype(np.float32), _gaps_filled(frame), 0
        while min(level.shape[:2]) >= 2 * _COARSEST_SIDE or index < _MIN_LEVELS:
            coarser = np.atleast_3d(cv2.pyrDown(level))
            band = level - _enlarged(coarser, level)
            energy = cv2.GaussianBlur(np.square(band).sum(2), (0, 0), _SHARPNESS_SIGMA) * (has_data > 0.99)
            if self._frame_count == 0:
                self._levels.append(band)
                self._energies.append(energy)
            np.copyto(self._levels[index], band, where=(energy > self._energies[index])[..., None])
            self._energies[index] = np.maximum(self._energies[index], energy)
            has_data, level, index = cv2.pyrDown(has_data), coarser, index + 1
        self._coarsest, self._frame_count = self._coarsest + level, self._frame_count + 1

    def result(self, counts: np.ndarray) -> np.ndarray:
        values = self._coarsest / self._frame_count
        for band in reversed(self._levels):
            values = _enlarged(values, band) + band
        return values


class _Fusion:
    """Exposure fusion by contrast, saturation and exposure (Mertens, Kautz and Van Reeth 2007)."""

    def __init__(self, like: Image) -> None:
        self._white = np.iinfo(like.dtype).max if like.dtype.kind == "u" else 1
        self._colours = like.bands - like.metadata.has_alpha
        self._frames: list[np.ndarray] = []

    def add(self, frame: np.ndarray) -> None:
        self._frames.append(_gaps_filled(frame[..., : self._colours]).astype(np.float32))

    def result(self, counts: np.ndarray) -> np.ndarray:
        white = max(self._white, *(float(frame.max()) for frame in self._frames))  # floats have any range
        for frame in self._frames:
            frame *= 255 / white
        is_colour = self._colours == 3  # a grey image has no saturation, and all its weights would be zero
        fused = np.atleast_3d(cv2.createMergeMertens(1, float(is_colour), 1).process(self._frames))
        return _with_bands(fused.clip(0, 1), counts.shape[2]) * white


def check_combinable(like: Image, method: str, frame_count: int) -> None:
    """Refuse now what would be refused after the work."""
    if method != "fusion":
        return
    if like.bands - like.metadata.has_alpha not in (1, 3) or like.dtype.kind not in "uf":
        raise AnyviewError(f"{like.name}: fusion is for grey or colour photos; try --combine mean")
    if frame_count * like.size[0] * like.size[1] * like.bands > MAX_FUSED_SAMPLES:
        limit = f"{MAX_FUSED_SAMPLES // 10**6} million samples"
        raise AnyviewError(
            f"fusion holds all frames at once, and these {frame_count} are past its limit of {limit}"
        )


def _with_bands(pixels: np.ndarray, count: int) -> np.ndarray:
    """Drop or add the alpha band by which a frame may differ from the reference."""
    if pixels.shape[2] >= count:
        return pixels[..., :count]
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    return np.dstack([pixels, np.full_like(pixels[..., 0], opaque)])


class Combiner:
    """Combines each pixel over the frames that have data there. For a median, they wait in `spool`."""

    def __init__(self, like: Image, method: str, spool: BinaryIO) -> None:
        self._like, self._dtype = like, np.promote_types(like.dtype, np.float32)
        self._counts = np.zeros((*like.size[::-1], like.bands), np.uint32)
        accumulators: dict[str, _Accumulator] = {
            "mean": _Mean(),
            "median": _Median(spool, self._dtype),
            "max": _Maximum(),
            "focus": _Focus(),
            "fusion": _Fusion(like),
        }
        self._accumulator = accumulators[method]

    def add(self, tiles: Iterable[Tile]) -> None:
        """Take in one aligned frame."""
        frame = np.empty(self._counts.shape, self._dtype)
        for tile in tiles:
            pixels = _with_bands(tile.pixels, self._like.bands)
            values = np.ma.filled(self._like.masked(pixels).astype(self._dtype), np.nan)
            values[~tile.covered] = np.nan
            if self._like.metadata.has_alpha:
                values[pixels[..., -1] == 0] = np.nan
            frame[tile.window.slices] = values
        self._counts += np.isfinite(frame)
        self._accumulator.add(frame)

    def result(self) -> Tile:
        """Give the combined image, in the reference's type."""
        values = np.nan_to_num(self._accumulator.result(self._counts))
        pixels = saturate_cast(values, self._like.dtype, self._like.nodata)
        pixels[self._counts == 0] = self._like.nodata or 0
        return Tile(0, 0, pixels, self._counts.max(2) > 0)
