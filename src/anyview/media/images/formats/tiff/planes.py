"""The pixels of TIFF pages, a window at a time: only the strips or tiles that it touches are decoded."""

import itertools
import logging
import math
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from anyview.errors import AnyviewError
from anyview.media.images.formats.common import TRANSPOSING, decoding, stored_window, upright
from anyview.media.images.formats.pillow import read_tiff_page
from anyview.media.images.image import PixelSource, take_bands
from anyview.media.images.limits import MAX_TILED_PIXELS, check_samples, check_size, check_type
from anyview.media.images.windows import Window

# Without a handler, Python would print tifffile's remarks beside the one line that names the fault.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_MAX_PARSED_FILES = 8
_MAX_CACHED_BYTES = 256 << 20  # of one image's decoded strips or tiles
_AS_STORED = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_APERIO_YCBCR = 33003  # JPEG 2000 of luma and chroma, in a page that says it is RGB
_YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


class StoredPlane(NamedTuple):
    """Where one plane is stored."""

    path: Path
    page: int
    slot: int = 0  # in a stack with one directory, how many planes lie between the page's own and this
    level: int | None = None  # the index of the page's sub-directory that holds it


class TiffFiles:
    """Remembers the directories of the files last used, and holds a file open only while it is read."""

    def __init__(self) -> None:
        self._parsed: OrderedDict[Path, tifffile.TiffFile] = OrderedDict()
        self._lock = threading.RLock()

    @contextmanager
    def opened(self, path: Path) -> Iterator[tifffile.TiffFile]:
        with self._lock, decoding(path):
            tiff = self._parsed.pop(path) if path in self._parsed else tifffile.TiffFile(path)
            self._parsed[path] = tiff
            if len(self._parsed) > _MAX_PARSED_FILES:
                self._parsed.popitem(last=False)
            tiff.filehandle.open()
            try:
                yield tiff
            finally:
                tiff.filehandle.close()

    @contextmanager
    def page(self, plane: StoredPlane) -> Iterator[Any]:
        with self.opened(plane.path) as tiff:
            page: Any = tiff.pages[plane.page]
            yield page if plane.level is None else page.pages[plane.level]


def has_plain_samples(page: Any) -> bool:
    """Whether tifffile gives a page's samples as grey, RGB, indices or bands of data."""
    if page.axes not in ("YX", "YXS", "SYX"):
        return False
    if page.photometric == PHOTOMETRIC.PALETTE:
        return page.bitspersample > 1 and page.samplesperpixel == 1
    is_converted = page.compression in (COMPRESSION.JPEG, _APERIO_YCBCR)
    return page.bitspersample >= 8 and (
        page.photometric in _AS_STORED or (page.photometric == PHOTOMETRIC.YCBCR and is_converted)
    )


def _segment_size(page: Any) -> tuple[int, int]:
    return (page.tilewidth, page.tilelength) if page.is_tiled else (page.imagewidth, page.rowsperstrip)


def _check_page(path: Path, page: Any) -> None:
    """Refuse a page that declares more than the limits allow, or more than its file holds."""
    key = page.keyframe
    check_size(path, key.imagewidth, key.imagelength, MAX_TILED_PIXELS)
    if not key.is_final:
        check_size(path, *_segment_size(key))
        check_samples(path, math.prod(key.chunks))
    ends = [start + count for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if key.is_final:
        ends.append(page.dataoffsets[0] + key.nbytes)
    if len(page.dataoffsets) < math.prod(key.chunked) or max(ends) > page.parent.filehandle.size:
        raise AnyviewError(f"{path}: damaged or truncated (some of its pixels are not in the file)")


class TiffPlanes(PixelSource):
    """Planes of one size and type. Band n is sample `n % samples` of plane `n // samples`."""

    def __init__(self, files: TiffFiles, planes: Sequence[StoredPlane], orientation: int) -> None:
        self.files, self.planes, self.orientation = files, planes, orientation
        self.mask: TiffPlanes | None = None
        self._segments: OrderedDict[tuple[StoredPlane, int], np.ndarray] = OrderedDict()
        self._cached_bytes = 0
        with files.page(planes[0]) as page:
            key = page.keyframe
            if key.dtype is None:
                raise AnyviewError(f"{planes[0].path}: its samples are of a type that cannot be read")
            check_type(planes[0].path, key.dtype)
            _check_page(planes[0].path, page)
        self._layout = key.shape, key.dtype
        self._stored = Window(0, 0, key.imagewidth, key.imagelength)
        self.size = (key.imagelength, key.imagewidth) if orientation in TRANSPOSING else self._stored.size
        self.samples, self.dtype = key.samplesperpixel, np.dtype(key.dtype).newbyteorder("=")

    def read(self, bands: np.ndarray, window: Window) -> np.ndarray:
        plane_numbers, samples = np.divmod(bands, self.samples)
        runs = np.split(np.arange(len(bands)), np.flatnonzero(np.diff(plane_numbers)) + 1)
        if len(runs) == 1:
            return take_bands(self.read_plane(self.planes[plane_numbers[0]], window), samples)
        pixels = np.empty((window.height, window.width, len(bands)), self.dtype)
        for run in runs:
            plane = self.read_plane(self.planes[plane_numbers[run[0]]], window)
            pixels[..., run[0] : run[-1] + 1] = take_bands(plane, samples[run])
        return pixels

    def read_mask(self, window: Window) -> np.ndarray | None:
        return None if self.mask is None else self.mask.read_plane(self.mask.planes[0], window)[..., 0] > 0

    def read_plane(self, plane: StoredPlane, window: Window) -> np.ndarray:
        """(h, w, samples), upright."""
        window = stored_window(window, self.orientation, self.size)
        with self.files.page(plane) as page:
            key = page.keyframe
            if (key.shape, key.dtype) != self._layout:
                raise AnyviewError(
                    f"{plane.path}: page {plane.page + 1} has another size or type than the first"
                )
            if key.is_final:
                start = page.dataoffsets[0] + plane.slot * key.nbytes
                stored = np.memmap(
                    page.parent.filehandle.path,
                    page.parent.byteorder + key.dtype.char,
                    "r",
                    start,
                    key.shaped,
                )
                pixels = _samples_last(np.array(stored[:, :, *window.slices], self.dtype))
            elif window == self._stored:
                _check_page(plane.path, page)
                pixels = _samples_last(page.asarray().reshape(key.shaped))
            else:
                pixels = self._read_segments(plane, page, window)
        if key.compression == _APERIO_YCBCR and pixels.shape[2] == 3 and pixels.dtype == np.uint8:
            centred = pixels - np.array([0, 128, 128], np.float32)
            pixels = np.rint(centred @ _YCBCR_TO_RGB).clip(0, 255).astype(np.uint8)
        return upright(pixels, self.orientation)

    def _read_segments(self, plane: StoredPlane, page: Any, window: Window) -> np.ndarray:
        key = page.keyframe
        width, height = _segment_size(key)
        across, down = math.ceil(key.imagewidth / width), math.ceil(key.imagelength / height)
        layers, *_, samples = key.shaped
        pixels = np.full((layers, 1, window.height, window.width, samples), key.nodata, self.dtype)
        rows = range(window.top // height, math.ceil(window.bottom / height))
        columns = range(window.left // width, math.ceil(window.right / width))
        for layer, row, column in itertools.product(range(layers), rows, columns):
            index = (layer * down + row) * across + column
            if page.databytecounts[index]:  # a sparse file leaves out what holds no data
                segment = self._segment(plane, page, index)
                held = Window(column * width, row * height, (column + 1) * width, (row + 1) * height)
                shared = held.intersection(window)
                pixels[layer, 0][shared.relative_to(window).slices] = segment[shared.relative_to(held).slices]
        return _samples_last(pixels)

    def _segment(self, plane: StoredPlane, page: Any, index: int) -> np.ndarray:
        """One strip or tile, (h, w, samples)."""
        if (plane, index) in self._segments:
            self._segments.move_to_end((plane, index))
            return self._segments[plane, index]
        key, file = page.keyframe, page.parent.filehandle
        if page.dataoffsets[index] + page.databytecounts[index] > file.size:
            raise EOFError("some of its pixels are not in the file")
        file.seek(page.dataoffsets[index])
        content = file.read(page.databytecounts[index])
        segment = key.decode(content, index, jpegtables=page.jpegtables, jpegheader=key.jpegheader)[0][0]
        while self._segments and self._cached_bytes + segment.nbytes > _MAX_CACHED_BYTES:
            self._cached_bytes -= self._segments.popitem(last=False)[1].nbytes
        self._segments[plane, index] = segment
        self._cached_bytes += segment.nbytes
        return segment


class ConvertedPlanes(TiffPlanes):
    """Pages that Pillow converts to grey or RGB: CMYK, Lab, and fewer than 8 bits."""

    def __init__(self, files: TiffFiles, planes: Sequence[StoredPlane], orientation: int) -> None:
        super().__init__(files, planes, orientation)
        self._last = planes[0], read_tiff_page(planes[0].path, planes[0].page)
        self.samples, self.dtype = self._last[1].shape[2], self._last[1].dtype

    def read_plane(self, plane: StoredPlane, window: Window) -> np.ndarray:
        held, pixels = self._last
        if held != plane:
            shape, pixels = pixels.shape, read_tiff_page(plane.path, plane.page)
            if pixels.shape != shape:
                raise AnyviewError(
                    f"{plane.path}: page {plane.page + 1} has another size or type than the first"
                )
            self._last = plane, pixels
        return pixels[window.slices]


def _samples_last(pixels: np.ndarray) -> np.ndarray:
    """From tifffile's (separate samples, depth, h, w, contiguous samples) to (h, w, samples)."""
    return pixels[0, 0] if len(pixels) == 1 else np.moveaxis(pixels[:, 0, :, :, 0], 0, 2)
