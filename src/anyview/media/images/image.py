"""The one kind of image that every job reads: named axes, a validity mask and typed metadata."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.arrays import Tensor, as_array
from anyview.media.images.limits import LARGE_SAMPLES, check_samples, check_size, check_type
from anyview.media.images.metadata import BAND_AXES, Axis, Metadata, PixelGrid, TiffStyle
from anyview.media.images.windows import Window, block_means, interpolated
from anyview.notebooks import ShownInNotebooks

_STRIP_SAMPLES = 1 << 24  # of a large image, held at once
_MAX_VALID_FLOAT = 1e38  # rasters mark missing data with NaN, or with the most negative float32
_MIN_LEVEL_OVERSAMPLING = 2  # writers round a pyramid level's size in different ways, so it must be finer


class PixelSource:
    """Where an image's values come from. Its bands are numbered, and the `Image` knows what they mean."""

    size: tuple[int, int]
    levels: Sequence["PixelSource"] = ()  # a pyramid: the same bands, smaller
    is_in_memory = False

    def read(self, bands: np.ndarray, window: Window) -> np.ndarray:
        """(h, w, len(bands))."""
        raise NotImplementedError

    def read_mask(self, window: Window) -> np.ndarray | None:
        """(h, w) bool, true where there is data, if the file stores such a mask."""
        return None


def take_bands(pixels: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """These bands of an (h, w, n) array, without a copy if they follow each other."""
    return pixels[..., bands[0] : bands[-1] + 1] if (np.diff(bands) == 1).all() else pixels[..., bands]


class _ArraySource(PixelSource):
    is_in_memory = True

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self.size = pixels, (pixels.shape[1], pixels.shape[0])

    def read(self, bands: np.ndarray, window: Window) -> np.ndarray:
        return take_bands(self.pixels[window.slices], bands)


@dataclass(frozen=True, eq=False, kw_only=True)
class Image(ShownInNotebooks):
    """An image with named axes, whose values are read a window at a time. `open_image` makes one.

    Its frame is the one that a viewer shows, with any EXIF orientation applied. A *band* is one (y, x) plane
    of values. The bands run over position, page, time, z and channel, of which channel changes fastest.

    Attributes:
        name: What messages call the image, which is its path if it has one.
        dtype: The type of its values.
        metadata: Its pixel size, georeferencing, channel names and the like.
        files: Every file that it is read from, such as a world file beside its own.
        warnings: What of the file could not be read, in whole sentences that name it.

    Examples:
        >>> image = open_image("cells.ome.tif")
        >>> image.sizes
        {'time': 40, 'channel': 2, 'y': 512, 'x': 512}
        >>> first = image.select(time=0).to_array("y", "x", "channel")
    """

    name: str
    dtype: np.dtype
    metadata: Metadata
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()
    source: PixelSource = field(repr=False)
    band_numbers: np.ndarray = field(repr=False)  # the source's, with one dimension for each of BAND_AXES

    @classmethod
    def from_array(
        cls,
        array: np.ndarray | Tensor,
        axes: Sequence[Axis],
        metadata: Metadata | None = None,
        name: str = "the image",
    ) -> Self:
        """Name the axes of an array.

        Args:
            array: Real numbers of any type.
            axes: One name for each dimension, in any order. "y" and "x" must be among them.
            metadata: What else is known about it.
            name: What messages call it.

        Returns:
            An image that may share the array's memory.

        Raises:
            AnyviewError: If the axes do not fit the array, or it is empty or past the limit on size.

        Examples:
            >>> movie = Image.from_array(np.zeros((9, 64, 64)), ("time", "y", "x"))
        """
        values, order = as_array(array), ("y", "x", *BAND_AXES)
        if not len(axes) == len(set(axes)) == values.ndim or not {"y", "x"} <= set(axes) <= set(order):
            raise AnyviewError(f"{name}: {tuple(axes)} does not name the axes of an array of {values.shape}")
        sizes = dict(zip(axes, values.shape, strict=True))
        check_size(name, sizes["x"], sizes["y"] if values.size else 0)
        check_type(name, values.dtype)
        values = values.transpose([axes.index(axis) for axis in order if axis in axes])
        pixels = np.asarray(values.reshape(*values.shape[:2], -1), values.dtype.newbyteorder("="))
        return cls(
            name=name,
            dtype=pixels.dtype,
            metadata=metadata or Metadata(),
            source=_ArraySource(pixels),
            band_numbers=np.arange(pixels.shape[2]).reshape([sizes.get(axis, 1) for axis in BAND_AXES]),
        )

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return self.source.size

    @property
    def sizes(self) -> dict[Axis, int]:
        """The length of y, of x, and of each other axis that is longer than 1."""
        longer = {axis: self.length(axis) for axis in BAND_AXES if self.length(axis) > 1}
        return longer | {"y": self.size[1], "x": self.size[0]}

    def length(self, axis: Axis) -> int:
        """The length of an axis, which is 1 if the image does not have it."""
        return self.band_numbers.shape[_dimension(axis)] if axis not in ("y", "x") else self.sizes[axis]

    @property
    def bands(self) -> int:
        """The number of (y, x) planes."""
        return self.band_numbers.size

    @property
    def whole(self) -> Window:
        return Window(0, 0, *self.size)

    @property
    def grid(self) -> PixelGrid:
        return PixelGrid(self.size, self.metadata.georeferencing, self.metadata.pixel_size)

    @property
    def is_large(self) -> bool:
        """Whether the image is too large to be kept in memory once it has been read."""
        return math.prod(self.size) * self.bands > LARGE_SAMPLES

    @cached_property
    def nodata(self) -> float | None:
        """The value for missing data: the one that the file states, or else NaN if the image holds any."""
        if self.metadata.nodata is not None or self.dtype.kind != "f":
            return self.metadata.nodata
        has_gaps = any(np.ma.is_masked(self.masked(self.read_values(one))) for one in self.strips(self.whole))
        return math.nan if has_gaps else None

    def select(self, **indices: int) -> Self:
        """The part at one index of some axes, such as `select(time=3, z=0)`. Nothing is read yet."""
        image = self
        for axis, index in indices.items():
            length = self.band_numbers.shape[_dimension(axis)]
            if not 0 <= index < length:
                raise AnyviewError(f"{self.name}: {axis} must be from 0 to {length - 1}, not {index}")
            if length > 1:
                numbers = image.band_numbers.take([index], _dimension(axis))
                image = replace(image, band_numbers=numbers, metadata=_selected(image.metadata, axis, index))
        return image

    def without_alpha(self) -> Self:
        """The same image without its channel of opacity, if it has one."""
        about = self.metadata
        if not about.has_alpha:
            return self
        about = replace(
            about,
            has_alpha=False,
            channel_names=about.channel_names[:-1],
            band_scales=about.band_scales[:-1],
            tiff=replace(about.tiff, samples=None),
        )
        return replace(self, metadata=about, band_numbers=self.band_numbers[..., :-1])

    def shown(self) -> "Image":
        """The image as a viewer shows it: colours in place of a palette's indices, and zero as black."""
        about = self.metadata
        if about.palette is None and not about.is_white_zero:
            return self
        source = _ShownSource(self)
        channels = self.length("channel") * source.samples
        numbers = np.arange(self.bands * source.samples).reshape(*self.band_numbers.shape[:-1], channels)
        about = replace(about, palette=None, is_white_zero=False, nodata=None)
        if self.metadata.palette:
            about = replace(about, is_colour=True, has_alpha=source.samples == 4, tiff=TiffStyle())
            about = replace(about, channel_names=(), band_scales=())
        dtype = np.dtype(np.uint8) if self.metadata.palette else self.dtype
        return replace(self, dtype=dtype, metadata=about, source=source, band_numbers=numbers)

    def read(self, window: Window | None = None, step: int = 1) -> np.ma.MaskedArray:
        """Read all the bands in a window, with their validity mask.

        Args:
            window: A part of the image; by default, all of it.
            step: Gives the mean of each block of so many pixels each way, and drops any incomplete block.
                A palette's indices are not averaged: each block gives that of its middle pixel.

        Returns:
            (h, w, bands), masked where there is no data. It may be a view, so copy it before changing it.
            Alpha is a band like any other, and is not part of the mask.

        Raises:
            AnyviewError: If the file is damaged, or the result would be past the limit on size.
        """
        window = self._checked(window, step)
        if step == 1:
            return self._read_masked(window)
        if (level := self._level_for(step)) is not None:
            return self._read_from_level(level, window, step)
        parts = []
        for strip in self.strips(window, step):
            pixels, middle = self._read_masked(strip), slice(step // 2, None, step)
            parts.append(
                pixels[middle, middle].copy() if self.metadata.palette else block_means(pixels, step)
            )
        return parts[0] if len(parts) == 1 else np.ma.concatenate(parts)

    def read_values(self, window: Window | None = None) -> np.ndarray:
        """The (h, w, bands) values of `read`, without the work of finding their mask."""
        window = self._checked(window, 1)
        if self.is_large or self.source.is_in_memory:
            return self.source.read(self.band_numbers.ravel(), window)
        return self._all_values[window.slices]

    def to_array(self, *axes: Axis) -> np.ndarray:
        """All the values, with these axes in this order, or by default with those of `sizes`."""
        axes, stored = axes or tuple(self.sizes), ("y", "x", *BAND_AXES)
        if len(set(axes)) < len(axes) or not set(self.sizes) <= set(axes) <= set(stored):
            raise AnyviewError(f"{self.name}: has the axes {tuple(self.sizes)}, not {axes}")
        values = self.read_values().reshape(*self.size[::-1], *self.band_numbers.shape)
        values = np.moveaxis(values, [stored.index(axis) for axis in axes], range(len(axes)))
        return values.reshape(values.shape[: len(axes)])

    def masked(self, values: np.ndarray) -> np.ma.MaskedArray:
        """Mask what marks missing data among values of this image: its no-data value, NaN and infinity."""
        missing: Any = np.ma.nomask
        if values.dtype.kind == "f":
            missing = ~(np.abs(values) < min(_MAX_VALID_FLOAT, float(np.finfo(values.dtype).max)))
        if self.metadata.nodata is not None:
            missing = missing | (values == self.metadata.nodata)
        return np.ma.MaskedArray(values, missing)

    def strips(self, window: Window, step: int = 1) -> Iterator[Window]:
        """The window cut into rows that fit in memory, each a multiple of `step` high."""
        rows = window.height
        if window.width * window.height * self.bands > LARGE_SAMPLES:
            rows = step * max(1, _STRIP_SAMPLES // (step * window.width * self.bands))
        for top in range(window.top, window.bottom, rows):
            yield window._replace(top=top, bottom=min(window.bottom, top + rows))

    @cached_property
    def _all_values(self) -> np.ndarray:
        return self.source.read(self.band_numbers.ravel(), self.whole)

    def _checked(self, window: Window | None, step: int) -> Window:
        window = self.whole if window is None else Window(*map(int, window))
        if window.intersection(self.whole) != window or not 1 <= step <= min(window.size):
            raise AnyviewError(f"{self.name}: {window} at a step of {step} does not fit in {self.whole}")
        width, height = window.width // step, window.height // step
        check_samples(self.name, width * height * self.bands)
        return window._replace(right=window.left + width * step, bottom=window.top + height * step)

    def _read_masked(self, window: Window) -> np.ma.MaskedArray:
        pixels = self.masked(self.read_values(window))
        if (has_data := self.source.read_mask(window)) is None:
            return pixels
        return np.ma.MaskedArray(pixels.data, np.ma.getmaskarray(pixels) | ~has_data[..., None])

    @cached_property
    def _levels(self) -> list["Image"]:
        return [replace(self, source=level) for level in self.source.levels]

    def _level_for(self, step: int) -> "Image | None":
        if not self.is_large or self.metadata.palette:
            return None
        min_width = _MIN_LEVEL_OVERSAMPLING * self.size[0] / step
        fine_enough = [level for level in self._levels if level.size[0] >= min_width]
        return min(fine_enough, key=lambda level: level.size[0], default=None)

    def _read_from_level(self, level: "Image", window: Window, step: int) -> np.ma.MaskedArray:
        """Block means of a pyramid's level, interpolated at the centres of the blocks that were asked for."""
        factors = np.divide(self.size, level.size)
        if tuple(np.floor_divide(self.size, round(factors[0]))) == level.size:  # the remainder was cut off
            factors[:] = round(factors[0])
        level_step = max(1, min(int(step / factors.max()), *level.size))
        block = factors * level_step
        start = np.maximum(np.floor(window[:2] / block) - 1, 0).astype(int)
        end = np.minimum(np.ceil(window[2:] / block) + 1, np.floor_divide(level.size, level_step)).astype(int)
        coarse = level.read(Window(*start * level_step, *end * level_step), level_step)
        x, y = (
            (np.arange(window[axis], window[axis + 2], step) + step / 2) / block[axis] - 0.5 - start[axis]
            for axis in (0, 1)
        )
        return interpolated(coarse, x, y)


def _dimension(axis: str) -> int:
    if axis not in BAND_AXES:
        raise AnyviewError(f"the axis must be one of {', '.join(BAND_AXES)}, not {axis!r}")
    return BAND_AXES.index(axis)


def _selected(about: Metadata, axis: str, index: int) -> Metadata:
    """The metadata of one index along an axis."""
    outdated = ("Labels", "LUTs", "Ranges", "mode") if axis == "channel" else ("Labels",)
    style = replace(
        about.tiff, imagej={key: value for key, value in about.tiff.imagej.items() if key not in outdated}
    )
    if axis == "position":
        return replace(about, tiff=style, stage_positions=about.stage_positions[index : index + 1])
    if axis != "channel":
        return replace(about, tiff=style)
    return replace(
        about,
        tiff=replace(style, samples=None),
        is_colour=False,
        has_alpha=False,
        channel_names=about.channel_names[index : index + 1],
        band_scales=about.band_scales[index : index + 1],
    )


class _ShownSource(PixelSource):
    """Looks an image's values up in its palette, or inverts them over the range of their type."""

    def __init__(self, image: Image) -> None:
        self.image, self.size = image, image.size
        self.table = np.array(image.metadata.palette, np.uint8) if image.metadata.palette else None
        self.samples = 1 if self.table is None else self.table.shape[1]

    def read(self, bands: np.ndarray, window: Window) -> np.ndarray:
        values = self.image.read_values(window)
        if self.table is not None:
            return take_bands(self.table.take(values, 0, mode="clip").reshape(*values.shape[:2], -1), bands)
        inverted = -values if values.dtype.kind == "f" else ~values
        if self.image.metadata.has_alpha:
            alpha = np.s_[..., self.image.length("channel") - 1 :: self.image.length("channel")]
            inverted[alpha] = values[alpha]
        return take_bands(inverted, bands)

    def read_mask(self, window: Window) -> np.ndarray | None:
        if self.image.metadata.nodata is None:
            return self.image.source.read_mask(window)
        return np.asarray(~np.ma.getmaskarray(self.image.read(window)).all(2))
