"""Pictures by which to check an alignment, a stack and a mosaic."""

from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from anyview.media.images import read_preview
from anyview.registration.alignment import Alignment
from anyview.registration.sampling.patches import read_patch_pair
from anyview.registration.sampling.working_image import WorkingImage

_MAX_SIDE, _STACK_SIDE = 2400, 700
_HATCH = 14  # pixels between the lines over what no match supports


def _grey(pixels: np.ndarray) -> np.ndarray:
    return read_preview(pixels, max(pixels.shape)).pixels[..., 0]


def _on_one_grid(
    moving: WorkingImage, alignment: Alignment, fixed: WorkingImage, side: int
) -> tuple[np.ndarray, np.ndarray]:
    step = max(fixed.step, max(fixed.size) / side)
    both = read_patch_pair(moving, fixed, alignment._global(), fixed.raster.whole, step)
    if both is None:
        return np.full_like(fixed.overview.pixels, np.nan), fixed.overview.pixels
    return both.warped(alignment._global(), alignment.displacements), both.fixed.pixels


def overlay(moving: WorkingImage, alignment: Alignment, fixed: WorkingImage) -> np.ndarray:
    """(h, w, 3) uint8: the fixed picture in magenta and the warped one in green, so grey where they agree."""
    warped, still = _on_one_grid(moving, alignment, fixed, _MAX_SIDE)
    inside, magenta = np.isfinite(warped), _grey(still)
    result = np.dstack([magenta // 2] * 3)
    if inside.any():
        # Equal exposure, so that only misplacement shows as colour.
        green, there = _grey(warped)[inside].astype(np.float32), magenta[inside]
        green = (green - green.mean()) * (there.std() / max(green.std(), 1)) + there.mean()
        result[inside] = np.column_stack([there, np.clip(green, 0, 255), there])
    if alignment.support_mask is not None:
        is_held = cv2.resize(alignment.support_mask.astype(np.float32), inside.shape[::-1]) > 0.5
        result[inside & ~is_held & (np.indices(inside.shape).sum(0) % _HATCH == 0)] = 255, 170, 0
    return result


def _label(draw: ImageDraw.ImageDraw, place: tuple[float, float], text: str, size: int, anchor: str) -> None:
    text = " ".join(text.encode(errors="replace").decode().split())
    draw.text(
        place, text, "yellow", ImageFont.load_default(size), anchor, stroke_width=2, stroke_fill="black"
    )


class StackCheck:
    """The frames' mean as they came, beside their mean when aligned, which should be sharp."""

    def __init__(self) -> None:
        self.sums: np.ndarray | float = 0
        self.counts: np.ndarray | int = 0

    def add(self, frame: WorkingImage, alignment: Alignment, reference: WorkingImage) -> None:
        as_it_came = Alignment(verified=True, matrix=np.eye(3))
        pair = np.hstack(
            [_on_one_grid(frame, one, reference, _STACK_SIDE)[0] for one in (as_it_came, alignment)]
        )
        self.sums, self.counts = self.sums + np.nan_to_num(pair), self.counts + np.isfinite(pair)

    def picture(self) -> np.ndarray:
        image = Image.fromarray(
            _grey(np.where(self.counts, self.sums / np.maximum(self.counts, 1), np.nan))
        ).convert("RGB")
        for left, text in ((0, "Mean before"), (image.width / 2, "Mean after")):
            _label(ImageDraw.Draw(image), (left + 8, 8), text, 18, "la")
        return np.asarray(image)


def mosaic_layout(pixels: np.ndarray, outlines: Mapping[str, np.ndarray]) -> np.ndarray:
    """The mosaic, with each picture's outline and name."""
    image = Image.fromarray(read_preview(pixels[..., : 3 if pixels.shape[2] > 2 else 1], _MAX_SIDE).pixels)
    draw, zoom = ImageDraw.Draw(image), image.width / pixels.shape[1]
    for outline in outlines.values():
        for ends in zip(zoom * outline, zoom * np.roll(outline, 1, 0), strict=True):
            if abs(ends[0][0] - ends[1][0]) < image.width / 2:  # else it wraps round a panorama's back
                draw.line(np.ravel(ends).tolist(), "cyan")
    for name, outline in outlines.items():
        _label(draw, tuple(zoom * np.median(outline, axis=0)), name, max(12, max(image.size) // 90), "mm")
    return np.asarray(image)
