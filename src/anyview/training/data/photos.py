"""Which of a folder's images can be trained on, and which of those are held out."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from anyview.errors import AnyviewError
from anyview.media.images import list_images, read_preview
from anyview.output import without_results
from anyview.progress import Listener, metered
from anyview.training.data.pairs import PHOTO_SIDE

_MIN_SIDE = 64  # pixels
_HELD_OUT_EVERY = 20

_logger = logging.getLogger(__name__)


class ImageSplit(NamedTuple):
    training: Sequence[Path]
    validation: Sequence[Path]


def hold_out(images: Sequence[Path]) -> ImageSplit:
    training = [image for index, image in enumerate(images) if index % _HELD_OUT_EVERY]
    return ImageSplit(training, images[::_HELD_OUT_EVERY])


def _check(path: Path) -> None:
    pixels = read_preview(path, PHOTO_SIDE).pixels
    if min(pixels.shape[:2]) < _MIN_SIDE:
        raise AnyviewError(f"{path}: smaller than {_MIN_SIDE} pixels")
    if (pixels == pixels[0, 0]).all():
        raise AnyviewError(f"{path}: blank")


def usable_photos(folder: Path, progress: Listener | None = None) -> list[Path]:
    """The images to train on; the others are logged. All are decoded now, and not hours into a run."""
    usable = []
    for path in metered(without_results(list_images(folder), folder), progress, "checking photos"):
        try:
            _check(path)
        except AnyviewError as error:
            _logger.warning("skipped %s", error)
        else:
            usable.append(path)
    if len(usable) < 2:
        raise AnyviewError(f"{folder}: training needs at least 2 usable photos, and found {len(usable)}")
    return usable
