"""The image files in a folder."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.media.images.formats.raw import RAW_SUFFIXES

_NAMES = "jpg jpeg jfif mpo png tif tiff btf svs webp heic heif hif avif bmp gif ppm pgm pbm pnm pfm jp2"
_SUFFIXES = {*(f".{name}" for name in _NAMES.split()), *RAW_SUFFIXES}


def list_images(folder: Path) -> list[Path]:
    """The image files in a folder and below it, linked folders included, sorted. Hidden ones are not."""
    if not folder.is_dir():
        raise AnyviewError(f"{folder}: not a folder")
    return [path for path in list_files(folder) if path.suffix.lower() in _SUFFIXES]


def expand_folders(sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files, and the images in the folders, each folder's in the order of their numbers."""
    paths = []
    for path in map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources):
        inside = list_images(path) if path.is_dir() else [path]
        if not inside:
            raise AnyviewError(f"{path}: holds no pictures")
        paths += sorted(inside, key=lambda one: natural_order(str(one).casefold()))
    return paths


def list_files(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise AnyviewError(f"{error.filename}: {error.strerror}") from error

    found, seen, waiting = list[Path](), set(), [folder]
    for top in waiting:  # links come last, so that a folder that is reached twice keeps its own name
        for parent, folders, names in os.walk(top, onerror=refuse):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            links = (Path(parent, name) for name in folders if Path(parent, name).is_symlink())
            waiting += (link for link in links if not real.is_relative_to(link.resolve()))
            found += (Path(parent, name) for name in names if not name.startswith("."))
    return sorted(path for path in found if path.is_file() or not path.exists())  # a broken link is named


def natural_order(name: str) -> list[str | int]:
    """A key that sorts img2 before img10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
