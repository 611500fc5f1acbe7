"""A mosaic's images. All keep a small detail for correlation, and only the latest few keep their pixels."""

import math
from collections import Counter, OrderedDict
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet, Member
from anyview.media.images import Axis, Image, Metadata
from anyview.progress import Listener, Meter
from anyview.registration.direct.detail import Detail, detail_of, downsampled, step_for
from anyview.registration.sampling.windows import bounding_window
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.sets.joined import MIN_JOINED_IMAGES
from anyview.registration.sets.members import describe_bands, reason_left_out
from anyview.registration.settings import RegistrationSettings

Value = TypeVar("Value")
TILE_AXES: tuple[Axis, ...] = ("position",)
MAX_IMAGES = 2000
_COARSE_SAMPLES = 70_000  # at which all shifts between two images are tried
_FINE_SAMPLES = 600_000  # at which their blocks are matched
_CACHE_BYTES = 120_000_000
_CONTRAST_CELLS = 16  # along each side
# A cell is blank when its contrast is under both of these.
_BLANK_OVER_PLAINEST = 1.8  # times that of the set's plainest cells, which is noise
_BLANK_UNDER_TEXTURED = 0.4  # times that of its textured ones
_MIN_BLANK_SHARE = 0.95  # of the cells of a blank part; dust may lie on the others
_MIN_IMAGES_FOR_PATTERN = 5  # of one size, for their median to show what the instrument adds to each
_MAX_IMAGES_FOR_PATTERN = 41


class Recent(Generic[Value]):
    """Remembers the latest values, up to a number of bytes."""

    def __init__(self, compute: Callable[[int], Value], bytes_of: Callable[[int], int]) -> None:
        self._compute, self._bytes_of = compute, bytes_of
        self._values: OrderedDict[int, Value] = OrderedDict()
        self._bytes = 0

    def __call__(self, index: int) -> Value:
        if index not in self._values:
            self._values[index] = self._compute(index)
            self._bytes += self._bytes_of(index)
        self._values.move_to_end(index)
        while self._bytes > _CACHE_BYTES and len(self._values) > 2:
            self._bytes -= self._bytes_of(self._values.popitem(last=False)[0])
        return self._values[index]


class Source(NamedTuple):
    """What is kept of each image."""

    member: Member
    size: tuple[int, int]
    metadata: Metadata
    bands: str  # as `describe_bands` says
    coarse: Detail
    contrast: np.ndarray  # the standard deviation of its detail, as it was stored, in a grid of cells


def stored_bytes(image: Image, size: tuple[int, int]) -> int:
    """The memory that an image with these bands takes at that size, once it is read."""
    return math.prod(size) * image.bands * image.dtype.itemsize


class Sources:
    """Opens the images that can be read and have the usual bands. The others are in `left_out`.

    Attributes:
        all: The usable ones. Links and layouts know each by its index here.
        like: The first of them, whose bands and type are those of all.
        working: Gives an image by its index, as it is matched.
        fine: Gives its detail for block matching.
    """

    def __init__(self, images: ImageSet, settings: RegistrationSettings, listener: Listener | None) -> None:
        if not MIN_JOINED_IMAGES <= len(images) <= MAX_IMAGES:
            raise AnyviewError(
                f"a mosaic takes from {MIN_JOINED_IMAGES} to {MAX_IMAGES} pictures, not {len(images)}"
            )
        self.left_out: dict[str, str] = {}
        self.warnings: list[str] = []
        self._coarse_step = 0
        # The middle image sets the step, since a scan's overview or thumbnail often comes first or last.
        with suppress(AnyviewError):
            self._read(next(islice(images, len(images) // 2, None)), settings)
            self.warnings.clear()
        readable, meter = [], Meter(listener, "reading", len(images))
        for member in images:
            try:
                readable.append(self._read(member, settings))
            except AnyviewError as error:
                self.left_out[member.name] = reason_left_out(member, error)
            meter.advance(1)
        if not readable:
            raise AnyviewError("{}: {}".format(*next(iter(self.left_out.items()))))

        ((usual, _),) = Counter(source.bands for source in readable).most_common(1)
        self.left_out |= {
            source.member.name: f"has {source.bands}, and the others have {usual}"
            for source in readable
            if source.bands != usual
        }
        self.all = _without_fixed_pattern([source for source in readable if source.bands == usual])
        self.sizes = [source.size for source in self.all]
        self.names = [source.member.name for source in self.all]
        self.like = self.all[0].member.open()
        check_band(settings.band, self.like)
        plainest, textured = np.quantile([source.contrast for source in self.all], [0.03, 0.95])
        self._blank_contrast = (
            min(_BLANK_OVER_PLAINEST * plainest, _BLANK_UNDER_TEXTURED * textured) + 1e-4 * textured
        )
        fine_step = step_for(sorted(self.sizes)[len(self.sizes) // 2], _FINE_SAMPLES)
        self.working = Recent(
            lambda index: settings.working_image(self.all[index].member.open()),
            lambda index: stored_bytes(self.like, self.sizes[index]) + 4 * math.prod(self.sizes[index]),
        )
        self.fine = Recent(
            lambda index: detail_of(downsampled(self.working(index).overview, fine_step), 1.0),
            lambda index: 8 * math.prod(self.sizes[index]) // fine_step**2,
        )

    def __len__(self) -> int:
        return len(self.all)

    def is_blank(self, index: int, outline: np.ndarray | None = None) -> bool:
        """Whether an image, or the box round (N, 2) points in it, holds nothing but noise."""
        contrast = self.all[index].contrast
        if outline is not None:
            cells = outline / self.sizes[index] * _CONTRAST_CELLS
            contrast = contrast[bounding_window(cells, -0.5, contrast.shape).slices]
        return bool((contrast <= self._blank_contrast).sum() >= _MIN_BLANK_SHARE * contrast.size)

    def _read(self, member: Member, settings: RegistrationSettings) -> Source:
        image: WorkingImage = settings.working_image(member.open())
        self.warnings += image.original.warnings
        # A whole number of the overview's samples, and the same for all, so that any two can be correlated.
        self._coarse_step = self._coarse_step or image.step * step_for(
            image.overview.pixels.shape[::-1], _COARSE_SAMPLES
        )
        small = downsampled(image.overview, self._coarse_step)
        coarse = detail_of(small, 1.0)
        if coarse.valid.all():  # which then takes no memory
            coarse = coarse._replace(valid=np.broadcast_to(np.float32(1), coarse.valid.shape))
        return Source(
            member,
            image.size,
            image.original.metadata,
            describe_bands(image.original),
            coarse,
            _contrast(small.pixels),
        )


def _contrast(pixels: np.ndarray) -> np.ndarray:
    band = np.nan_to_num(cv2.GaussianBlur(pixels, (0, 0), 1) - cv2.GaussianBlur(pixels, (0, 0), 3))
    return np.sqrt(cv2.resize(band * band, (_CONTRAST_CELLS,) * 2, interpolation=cv2.INTER_AREA).clip(0))


def _without_fixed_pattern(sources: list[Source]) -> list[Source]:
    """Dust, a scale bar and the sensor's own pattern are in every image, and would correlate at no shift."""
    ((size, count),) = Counter(source.coarse.size for source in sources).most_common(1)
    if count < _MIN_IMAGES_FOR_PATTERN:
        return sources
    alike = [source.coarse.values for source in sources if source.coarse.size == size]
    low, high = np.quantile(alike[:: count // _MAX_IMAGES_FOR_PATTERN + 1], [0.3, 0.7], axis=0).astype(
        np.float32
    )
    pattern = low.clip(min=0) + high.clip(max=0)  # what most have, with one sign
    for values in alike:
        values -= pattern
    return sources
