"""The illustrations by which to check an alignment, a stack and a mosaic."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from anyview.media.images import read_preview
from anyview.registration.alignment import Alignment, verified_matrix
from anyview.registration.sampling.patches import read_patch_pair
from anyview.registration.sampling.working_image import WorkingImage

_MAX_SIDE = 2400  # pixels
_STACK_SIDE = 700  # pixels of each half of a stack's check
_HATCH_SPACING = 14  # pixels between the lines over what no match supports
_HATCH_COLOUR = (255, 170, 0)
_CAPTION_SIZE = 18  # pixels
_CAPTION_MARGIN = 8  # pixels
_MIN_NAME_SIZE = 12  # pixels
_NAME_LINES = 90  # a name is so many times smaller than the layout's longer side


class GreyPair(NamedTuple):
    warped: np.ndarray  # NaN where the moving image does not reach
    fixed: np.ndarray


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    return read_preview(pixels, max(pixels.shape)).pixels[..., 0]


def _on_one_grid(moving: WorkingImage, alignment: Alignment, fixed: WorkingImage, side: int) -> GreyPair:
    matrix = verified_matrix(alignment)
    step = max(fixed.step, max(fixed.size) / side)
    pair = read_patch_pair(moving, fixed, matrix, fixed.original.whole, step)
    if pair is None:
        return GreyPair(np.full_like(fixed.overview.pixels, np.nan), fixed.overview.pixels)
    return GreyPair(pair.warped(matrix, alignment.displacements), pair.fixed.pixels)


def draw_overlay(moving: WorkingImage, alignment: Alignment, fixed: WorkingImage) -> np.ndarray:
    return overlaid(_on_one_grid(moving, alignment, fixed, _MAX_SIDE), alignment.support_mask)


def overlaid(pair: GreyPair, support_mask: np.ndarray | None) -> np.ndarray:
    """Draw the fixed image in magenta and the warped one in green, which is grey where they agree."""
    is_shared, fixed_grey = np.isfinite(pair.warped), _eight_bit(pair.fixed)
    overlay = np.dstack([fixed_grey // 2] * 3)
    if is_shared.any():
        # Equal exposure, so that only misalignment shows as colour.
        green, magenta = _eight_bit(pair.warped)[is_shared].astype(np.float32), fixed_grey[is_shared]
        green = (green - green.mean()) * (magenta.std() / max(green.std(), 1)) + magenta.mean()
        overlay[is_shared] = np.column_stack([magenta, np.clip(green, 0, 255), magenta])
    if support_mask is not None:
        is_supported = cv2.resize(support_mask.astype(np.float32), is_shared.shape[::-1]) > 0.5
        is_hatch = np.indices(is_shared.shape).sum(0) % _HATCH_SPACING == 0
        overlay[is_shared & ~is_supported & is_hatch] = _HATCH_COLOUR
    return overlay


def _label(draw: ImageDraw.ImageDraw, place: tuple[float, float], text: str, size: int, anchor: str) -> None:
    text = " ".join(text.encode(errors="replace").decode().split())
    draw.text(
        place, text, "yellow", ImageFont.load_default(size), anchor, stroke_width=2, stroke_fill="black"
    )


class StackCheck:
    """The frames' mean as they came, beside their mean when aligned, which should be sharp."""

    def __init__(self) -> None:
        self._sums: np.ndarray | float = 0
        self._counts: np.ndarray | int = 0

    @property
    def has_frames(self) -> bool:
        return bool(np.any(self._counts))

    def add(self, frame: WorkingImage, alignment: Alignment, reference: WorkingImage) -> None:
        """Take in one frame."""
        identity = Alignment(verified=True, matrix=np.eye(3))
        halves = [_on_one_grid(frame, one, reference, _STACK_SIDE).warped for one in (identity, alignment)]
        both = np.hstack(halves)
        self._sums = self._sums + np.nan_to_num(both)
        self._counts = self._counts + np.isfinite(both)

    def draw(self) -> np.ndarray:
        """Draw the two means with their captions."""
        means = np.where(self._counts, self._sums / np.maximum(self._counts, 1), np.nan)
        image = Image.fromarray(_eight_bit(means)).convert("RGB")
        for left, text in ((0, "Mean before"), (image.width / 2, "Mean after")):
            _label(
                ImageDraw.Draw(image), (left + _CAPTION_MARGIN, _CAPTION_MARGIN), text, _CAPTION_SIZE, "la"
            )
        return np.asarray(image)


def draw_mosaic_layout(pixels: np.ndarray, outlines: Mapping[str, np.ndarray]) -> np.ndarray:
    """Draw each image's outline and name on a small copy of the mosaic."""
    shown_bands = 3 if pixels.shape[2] >= 3 else 1
    image = Image.fromarray(read_preview(pixels[..., :shown_bands], _MAX_SIDE).pixels)
    draw, scale = ImageDraw.Draw(image), image.width / pixels.shape[1]
    for outline in outlines.values():
        for start, end in zip(scale * outline, scale * np.roll(outline, 1, 0), strict=True):
            if abs(start[0] - end[0]) < image.width / 2:  # else it wraps round a panorama's back
                draw.line([*start.tolist(), *end.tolist()], "cyan")
    name_size = max(_MIN_NAME_SIZE, max(image.size) // _NAME_LINES)
    for name, outline in outlines.items():
        _label(draw, tuple(scale * np.median(outline, axis=0)), name, name_size, "mm")
    return np.asarray(image)
