"""Which of a folder's photos can be trained on."""

from pathlib import Path

from rich.console import Console
from rich.progress import track

from anyview.errors import AnyviewError
from anyview.media.images import list_images, read_preview
from anyview.training.data.pairs import PHOTO_SIDE

_MIN_SIDE = 64


def usable_photos(folder: Path) -> tuple[list[Path], list[str]]:
    """The photos to use, and a line for each one left out. All are decoded now, not hours into a run."""
    usable, problems = [], []
    for path in track(list_images(folder), "Checking photos", console=Console(stderr=True), transient=True):
        try:
            pixels = read_preview(path, PHOTO_SIDE).pixels
        except AnyviewError as error:
            problems.append(str(error))
            continue
        if min(pixels.shape[:2]) < _MIN_SIDE:
            problems.append(f"{path}: smaller than {_MIN_SIDE} pixels")
        elif (pixels == pixels[0, 0]).all():
            problems.append(f"{path}: blank")
        else:
            usable.append(path)
    return usable, problems
