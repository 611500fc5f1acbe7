"""Folders of pictures with known homographies, in the HPatches and Oxford layouts."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import list_images

# The homography's name, with the two pictures' numbers, and what comes before a picture's number.
_LAYOUTS = {r"h_(\d+)_(\d+)(?:\.txt)?": "", r"h(\d+)to(\d+)p(?:\.txt)?": "img"}
_MAX_BYTES = 10_000


class KnownPair(NamedTuple):
    name: str
    image0: Path
    image1: Path
    homography: np.ndarray


def read_homography(path: Path) -> np.ndarray:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("the file is too long")
        matrix = np.array(path.read_text(encoding="utf-8-sig").split(), float).reshape(3, 3)
    except (OSError, ValueError) as error:
        raise AnyviewError(f"{path}: not nine numbers between spaces, in UTF-8 ({error})") from error
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
        raise AnyviewError(f"{path}: not an invertible homography")
    return matrix


def list_known_pairs(folder: Path) -> list[KnownPair]:
    """Every pair in a sequence's folder, or in the sequences below it."""
    pictures = list_images(folder)
    pairs = []
    for path in sorted(folder.rglob("[Hh]*")):
        for pattern, prefix in _LAYOUTS.items():
            if named := re.fullmatch(pattern, path.name.lower()):
                images = [_picture(pictures, path, prefix + number) for number in named.groups()]
                sequence = path.parent.relative_to(folder).as_posix()
                name = f"{folder.resolve().name if sequence == '.' else sequence} {named[1]}-{named[2]}"
                pairs.append(KnownPair(name, images[0], images[1], read_homography(path)))
    if not pairs:
        raise AnyviewError(f"{folder}: holds no homography named like H_1_2 (HPatches) or H1to2p (Oxford)")
    return pairs


def _picture(pictures: list[Path], homography: Path, stem: str) -> Path:
    found = [path for path in pictures if path.stem.lower() == stem and path.parent == homography.parent]
    if len(found) != 1:
        raise AnyviewError(f"{homography}: needs one picture named {stem} beside it, and has {len(found)}")
    return found[0]
