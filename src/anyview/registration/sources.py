"""The pictures of a stack or a mosaic, by name, opened one at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import ImageSource, expand_folders, is_tiff
from anyview.media.images.raster import Raster
from anyview.media.images.raster_files import open_raster
from anyview.media.images.tiff_pages import tiff_frames
from anyview.media.video import stream_frames
from anyview.output import content_hash, without_results

Pictures = str | os.PathLike[str] | Iterable[ImageSource]


class Source(NamedTuple):
    name: str
    open: Callable[[], Raster]  # of a page or a video frame: only until the next is asked for


class Sources:
    def __init__(self, pictures: Pictures, place: Path) -> None:
        self.file: Path | None = None
        self.is_video = False
        self.items: dict[str, ImageSource] = {}
        if isinstance(pictures, str | os.PathLike) and not (path := Path(pictures)).is_dir():
            self.file, self.is_video = path, not is_tiff(path)
        elif isinstance(pictures, str | os.PathLike):
            self.items = {
                one.relative_to(path).as_posix(): one
                for one in without_results(expand_folders(path), path, place)
            }
        elif not isinstance(pictures, Iterable):
            raise AnyviewError(f"expected a path or several pictures, not {type(pictures).__name__}")
        else:
            given = list(pictures)
            names = [Path(one).name if isinstance(one, str | os.PathLike) else "" for one in given]
            is_named = all(names) and len(set(names)) == len(names)
            self.items = {names[index] if is_named else f"{index:06}": one for index, one in enumerate(given)}

    @property
    def inputs(self) -> list[object]:
        return [self.file, *self.items.values()]

    def content_hashes(self) -> dict[str, str | None]:
        hashes: dict[str, str | None] = {}
        for name, source in (self.items or {"": self.file}).items():
            try:
                is_file = isinstance(source, str | os.PathLike)
                raster = None if is_file else open_raster(source)
                hashes[name] = content_hash(source if raster is None else raster.read(raster.whole).data)
            except AnyviewError:
                hashes[name] = None
        return hashes

    def reason(self, name: str, error: AnyviewError) -> str:
        return str(error).removeprefix(f"{self.items.get(name)}: ")

    def __iter__(self) -> Iterator[Source]:
        readers: Iterable[Callable[[], Raster]]
        if self.file is None:
            return (Source(name, partial(open_raster, one)) for name, one in self.items.items())
        if self.is_video:
            readers = (partial(_decoded, frame.read) for frame in stream_frames(self.file, None))
        else:
            readers = tiff_frames(self.file)
        return (Source(f"{index:06}", read) for index, read in enumerate(readers))


def _decoded(read: Callable[[], np.ndarray]) -> Raster:
    return open_raster(read())


def check_same_bands(raster: Raster, like: Raster) -> None:
    """Refuse an image that cannot go into one result with another."""
    if (raster.bands - raster.has_alpha, raster.dtype) != (like.bands - like.has_alpha, like.dtype):
        raise AnyviewError(
            f"has {raster.bands} bands of {raster.dtype}, and the others have {like.bands} of {like.dtype}"
        )
