"""Evened exposure and hidden seams. OpenCV finds both on small copies; they are applied to every band."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from anyview.media.images.raster import Raster, Tile, Window
from anyview.progress import Listener, Meter
from anyview.registration.mosaicking.canvas import Canvas
from anyview.registration.subject import Subject
from anyview.registration.transforms import apply, scaling
from anyview.registration.views import bounds
from anyview.registration.warp import as_type, resampled

_SMALL = 60_000  # pixels of each picture, at which gains and seams are found
_FEATHER = 2.5  # of those pixels


class _Small(NamedTuple):
    corner: tuple[int, int]
    grey: np.ndarray
    mask: np.ndarray


def _grid(window: Window) -> np.ndarray:
    return np.dstack(
        np.meshgrid(np.arange(window[0], window[2], dtype=float), np.arange(window[1], window[3]))
    )


def _small(subject: Subject, canvas: Canvas, index: int, step: float) -> _Small:
    size = math.ceil(canvas.size[0] / step), math.ceil(canvas.size[1] / step)
    window = bounds(apply(np.linalg.inv(scaling(step)), canvas.outline(index, subject.size)), 1, size)
    where = apply(
        np.linalg.inv(subject.overview.to_full), canvas.sources(index, apply(scaling(step), _grid(window)))
    )
    x, y = np.moveaxis(np.nan_to_num(where, nan=-9).clip(-9, 3e4).astype(np.float32), 2, 0).copy()
    box = (max(1, round(step / canvas.shrunk / subject.step)),) * 2
    grey = cv2.remap(
        cv2.GaussianBlur(subject.overview.pixels, (box[0] | 1,) * 2, 0),
        x,
        y,
        cv2.INTER_LINEAR,
        borderValue=math.nan,
    )
    return _Small(window[:2], grey, np.isfinite(grey) * np.uint8(255))


def _gains_and_seams(smalls: Sequence[_Small], dtype: np.dtype) -> tuple[np.ndarray, list[np.ndarray]]:
    top = np.nanpercentile(np.concatenate([np.abs(one.grey[::3, ::3]).ravel() for one in smalls]), 99.5) or 1
    pictures: list[Any] = [
        np.dstack([np.nan_to_num(one.grey / top * 240).clip(0, 255)] * 3) for one in smalls
    ]
    places, compensator = [one.corner for one in smalls], cv2.detail.GainCompensator(6)
    compensator.feed(places, [np.uint8(one) for one in pictures], [one.mask for one in smalls])  # type: ignore[misc]
    gains = np.ravel(compensator.getMatGains())
    gains = gains / np.median(gains)
    if dtype.kind in "iu":  # brightening must not burn out what a darker exposure kept
        highlights = gains * [np.nanpercentile(one.grey, 98) for one in smalls]
        gains = gains / max(1, np.nanmax(highlights) / np.iinfo(dtype).max)
    evened = [np.float32(gain * picture) for gain, picture in zip(gains, pictures, strict=True)]
    # Seams keep off a picture's rim, where there would be no room to fade.
    rim = np.ones((2 * round(_FEATHER) + 1,) * 2)
    inner = [cv2.UMat(cv2.erode(one.mask, rim, borderValue=0)) for one in smalls]
    return gains, [mask.get() for mask in cv2.detail.DpSeamFinder("COLOR").find(evened, places, inner)]  # type: ignore[arg-type]


def blend(subjects: Sequence[Subject], canvas: Canvas, like: Raster, listener: Listener | None) -> Tile:
    indices, colours = list(canvas.matrices), like.bands - like.has_alpha
    step = max(
        1,
        canvas.shrunk * math.sqrt(np.median([math.prod(subjects[index].size) for index in indices]) / _SMALL),
    )
    smalls = [_small(subjects[index], canvas, index, step) for index in indices]
    sums, total = np.zeros((*canvas.size[::-1], colours), np.float32), np.zeros(canvas.size[::-1], np.float32)
    meter = Meter(listener, "blending", len(indices))
    for index, small, gain, seam in zip(indices, smalls, *_gains_and_seams(smalls, like.dtype), strict=True):
        raster, outline = subjects[index].raster, canvas.outline(index, subjects[index].size)
        inside = cv2.distanceTransform(np.pad(small.mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1] / (2 * _FEATHER)
        share = (cv2.GaussianBlur((seam > 0).astype(np.float32), (0, 0), _FEATHER / 2) + 1e-4) * (
            inside.clip(0, 1) + 1e-3
        )
        left, top, right, bottom = bounds(outline, 1, canvas.size)
        for start in range(top, bottom, 256):
            grid = _grid((left, start, right, min(bottom, start + 256)))
            pixels, covered = resampled(raster, canvas.sources(index, grid), canvas.shrunk, False)
            places = apply(np.linalg.inv(scaling(step)), grid) - small.corner
            x, y = np.ascontiguousarray(np.moveaxis(places, 2, 0), np.float32)
            weights = cv2.remap(share, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) * covered
            weights *= (pixels[..., -1] > pixels[..., -1].max() / 2) if raster.has_alpha else 1
            values = raster.masked(pixels[..., :colours])
            weights *= ~np.ma.getmaskarray(values).any(2)
            place = np.s_[start : start + len(grid), left:right]
            sums[place] += (np.float32(gain) * weights)[..., None] * values.filled(0)
            total[place] += weights
        meter.advance(1)
    sums /= np.maximum(total, 1e-20)[..., None]
    pixels = np.dstack([as_type(sums[..., band], like.dtype, like.nodata) for band in range(colours)])
    pixels[total == 0] = like.nodata or 0
    return Tile(0, 0, pixels, total > 0)
