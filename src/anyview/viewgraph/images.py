"""The images of a view graph: files, arrays, or images whose features a job already holds."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, runtime_checkable

from anyview.errors import AnyviewError
from anyview.matching.features.lazy import LazyFeatures
from anyview.media.images import (
    ImageSource,
    list_images,
    masked,
    natural_order,
    read_exif,
    read_grey,
    read_pixels,
    read_preview,
    upright,
)
from anyview.output import content_hash, digest, file_hash, without_results
from anyview.viewgraph.settings import Settings, WorkerError
from anyview.viewgraph.store.features import Description

_PREVIEW_SIDE = 1024  # pixels


@runtime_checkable
class InputImage(Protocol):
    """One image of a set. Either method raises `AnyviewError` if it cannot be read, and it is left out."""

    @property
    def name(self) -> str: ...

    def fingerprint(self) -> str:
        """A hash of all that the image's features depend on, apart from the settings."""

    def open(self, settings: Settings) -> Description:
        """Read the image. This runs on a worker."""


Images = str | os.PathLike[str] | Iterable[ImageSource | InputImage] | Mapping[str, ImageSource]


@dataclass(frozen=True)
class ImageFile:
    name: str
    path: Path  # absolute, and the same on every worker
    mask: Path | None = None  # in the image's stored frame, as COLMAP's masks are

    def _hash_files(self) -> str:
        return digest(file_hash(self.path), self.mask and file_hash(self.mask))

    @cached_property
    def _first_hash(self) -> str:
        return self._hash_files()

    def fingerprint(self) -> str:
        return self._first_hash

    def open(self, settings: Settings) -> Description:
        if not self.path.parent.is_dir():
            raise WorkerError(f"{self.path.parent}: every worker must see this folder")
        pixels, exif = read_pixels(self.path), read_exif(self.path)
        grey = read_grey(pixels, settings.working_pixels(pixels.shape))
        if self.mask:
            grey = masked(grey, upright(read_pixels(self.mask), exif.orientation), str(self.mask))
        if self._hash_files() != self._first_hash:
            raise AnyviewError("changed while it was being read")
        features = LazyFeatures(grey, settings.describer())
        return Description(features, exif, read_preview(pixels, _PREVIEW_SIDE).pixels)


@dataclass(frozen=True)
class ImageArray:
    """An array, a tensor or a PIL image."""

    name: str
    source: ImageSource

    def fingerprint(self) -> str:
        return content_hash(read_pixels(self.source))

    def open(self, settings: Settings) -> Description:
        pixels = read_pixels(self.source)
        grey = read_grey(pixels, settings.working_pixels(pixels.shape))
        return Description(LazyFeatures(grey, settings.describer()))


@dataclass(frozen=True)
class OpenedImage:
    """An image that the job has read in its own way. It stays in this process, so it needs `Serial`."""

    name: str
    features: LazyFeatures

    def fingerprint(self) -> str:
        grey = self.features.image
        return digest(self.name, grey.size, content_hash(grey.pixels))

    def open(self, settings: Settings) -> Description:
        if self.features.describer.fingerprint == settings.weights:
            return Description(self.features)
        return Description(LazyFeatures(self.features.image, settings.describer()))


def find_mask(masks: Path, name: str) -> Path | None:
    """COLMAP's convention: the image's name with .png added or, failing that, in place of its ending."""
    path = masks / name
    return next(filter(Path.is_file, (Path(f"{path}.png"), path.with_suffix(".png"))), None)


def image_names(folder: Path, place: Path | None = None) -> list[str]:
    """The POSIX paths of a folder's images, img2 before img10. `place` is where the job will write."""
    paths = without_results(list_images(folder), folder, place)
    names = (path.relative_to(folder).as_posix() for path in paths)
    return sorted(names, key=lambda name: (natural_order(name), name))


def _input_image(name: str, source: ImageSource | InputImage) -> InputImage:
    if isinstance(source, str | os.PathLike):
        return ImageFile(name, Path(source).absolute())
    return source if isinstance(source, InputImage) else ImageArray(name, source)


def input_images(images: Images) -> list[InputImage]:
    """A folder's images are named by their paths in it, listed files as given, and arrays by their index."""
    if isinstance(images, str | os.PathLike):
        return [_input_image(name, Path(images, name)) for name in image_names(Path(images))]
    if isinstance(images, Mapping):
        return [_input_image(name, source) for name, source in images.items()]
    by_name: dict[str, InputImage] = {}
    for index, source in enumerate(images):
        image = _input_image(
            os.fspath(source) if isinstance(source, str | os.PathLike) else str(index), source
        )
        if by_name.setdefault(image.name, image) is not image:
            raise AnyviewError(f"{image.name}: is among the images twice")
    return list(by_name.values())
