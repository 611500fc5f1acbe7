"""What moves with the camera is not the scene: captions, logos, borders, a dashboard, dust.

The rule: an overlay is what stays the same and keeps its place in the frame while the scene changes. It has
the shape of strokes, or lies along an edge. If more than that stays, the camera stood still.
"""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.matches import Matches
from anyview.matching.refine.rectify import Rectified, rectify
from anyview.matching.verdict.agreement import CELL_SAMPLES, compare_cells, is_clipped
from anyview.matching.verdict.badges import badge_box, corner_shift
from anyview.media.images import GreyImage

_SAMPLES = 200_000  # over the image: the scene must show between letters and specks
_MIN_MATCHES = 4  # fewer can neither be verified nor sway a fit
_MIN_COVERED_SHARE = 0.4  # of the matches that have not moved lie on an overlay
_BORDER_SHARE = 0.06  # of the image, along its edges: a plain border has no texture that could stay
_MAX_ROTATION_DEGREES = 20.0  # of a match that has not moved
_RESIDUAL_PER_SCALE = 0.4  # likewise, and one pixel on top
_SAME_CORRELATION = 0.65  # of a cell that has stayed; a watermark is half transparent
_CHANGED_CORRELATION = 0.35
_CLIPPED_WEIGHT = 0.25  # a cell that is black or burnt out is weak evidence that the scene has changed
_BAND_HEIGHT = 0.36  # of the image: how far an overlay may reach from the top or the bottom
_BAND_WIDTH = 0.2  # and from a side
_FRAME_WIDTH = 0.12  # and from all four edges
_SOLID_SIDE_CELLS = 5  # of a square in which most cells have stayed: strokes and specks fill none
_PLAIN_SHARE = 0.1  # of all cells count against what is solid, so that a caption on bare walls is no scene
_MIN_SOLID_SHARE = 0.14  # of the textured cells beyond any one band, for what has stayed to be the scene
_MIN_GAIN = 0.048  # in correlation over chance, for the other cells to show the same scene too
_PRIOR_CELLS = 30  # with no gain, so that a few cells prove nothing
_REACH_CELLS = 0.75  # from the centre of a cell that has stayed: its neighbours' patches reach into it
_SQUARE = np.ones((3, 3), np.uint8)


class Framing(NamedTuple):
    """How a place in the frame of image 0 becomes the same place in the frame of image 1."""

    zoom: np.ndarray  # (2,)
    shift: np.ndarray  # (2,)

    def keeps(self, matches: Matches) -> np.ndarray:
        """Which of the matches have not moved."""
        residuals = np.linalg.norm((matches.points1 - self.shift) / self.zoom - matches.points0, axis=1)
        return residuals < 1 + _RESIDUAL_PER_SCALE * matches.scales


class Overlay(NamedTuple):
    """A mask: the cells that have stayed the same, and any match that has not moved."""

    framing: Framing
    centres: np.ndarray  # (N, 2) of those cells, in image 0
    reach: float  # pixels from a centre

    def covers(self, points: np.ndarray, side: int) -> np.ndarray:
        """Which (N, 2) points of image 0 or image 1 lie on the overlay."""
        zoom, shift = self.framing
        in_first = (points - shift) / zoom if side else points
        return np.isfinite(KDTree(self.centres).query(in_first, p=np.inf, distance_upper_bound=self.reach)[0])

    def mirrored(self, image1: GreyImage) -> "Overlay":
        zoom, shift = self.framing
        return self._replace(framing=Framing(zoom * (-1, 1), image1.flipped(shift[None])[0]))

    def without(self, matches: Matches) -> Matches:
        is_covered = self.covers(matches.points0, 0) | self.covers(matches.points1, 1)
        return matches[~is_covered & ~self.framing.keeps(matches)]

    def hidden(self, images: tuple[GreyImage, GreyImage]) -> tuple[GreyImage, GreyImage]:
        """The images with the overlay's cells no longer opaque."""
        zoom, shift = self.framing
        corners = self.centres[:, None] + np.array([[-0.5], [0.5]]) * self.reach / _REACH_CELLS
        hidden = []
        for image, boxes in zip(images, (corners, corners * zoom + shift), strict=True):
            shown = (
                np.ones(image.pixels.shape, np.uint8) if image.opaque is None else image.opaque * np.uint8(1)
            )
            for box in np.rint(boxes).astype(int).tolist():
                cv2.rectangle(shown, *box, 0, cv2.FILLED)  # type: ignore[call-overload]
            hidden.append(image._replace(opaque=shown.view(bool)))
        return hidden[0], hidden[1]


class OverlayFinder:
    """Watches one pair's matches. When some have not moved, the images are compared once for each framing."""

    def __init__(self, images: tuple[GreyImage, GreyImage]) -> None:
        self._images = images
        self._what_stayed: dict[int, Overlay | None] = {}

    def find(self, matches: Matches) -> Overlay | None:
        upright = matches[np.cos(matches.rotations) > np.cos(np.radians(_MAX_ROTATION_DEGREES))]
        return self._in_place(upright) or self._in_opposite_corners(upright)

    def _in_opposite_corners(self, upright: Matches) -> Overlay | None:
        if (motion := corner_shift(upright, self._images)) is None:
            return None
        if (box := badge_box(*motion, self._images)) is None:
            return None
        x, y = (np.arange(low, high, CELL_SAMPLES) + CELL_SAMPLES / 2 for low, high in box.T)
        centres = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)
        return Overlay(Framing(np.full(2, motion[0]), motion[1]), centres, _REACH_CELLS * CELL_SAMPLES)

    def _in_place(self, upright: Matches) -> Overlay | None:
        framings = _framings(*self._images)
        counts = [framing.keeps(upright).sum() for framing in framings]
        index = int(np.argmax(counts))
        if counts[index] < _MIN_MATCHES:
            return None
        if index not in self._what_stayed:
            self._what_stayed[index] = _overlay_shaped(framings[index], self._images)
        overlay = self._what_stayed[index]
        if overlay is None:
            return None
        # Between two sensors that are aligned, matches keep their place, but nothing stays the same.
        points = upright.points0[overlay.framing.keeps(upright)]
        from_middle = np.abs(points / self._images[0].pixels.shape[::-1] - 0.5).max(1)
        gaps, _ = KDTree(overlay.centres).query(points, p=np.inf)
        covered = ((gaps < overlay.reach) | (from_middle > 0.5 - _BORDER_SHARE)).sum()
        return overlay if covered >= max(_MIN_MATCHES, _MIN_COVERED_SHARE * len(points)) else None


def _framings(image0: GreyImage, image1: GreyImage) -> list[Framing]:
    """Between images of two sizes, an overlay keeps to an edge or the middle, and may scale with them."""
    size0, size1 = (np.array(image.pixels.shape[::-1]) for image in (image0, image1))
    zooms = {image0.mean_enlargement / image1.mean_enlargement, *(size1 / size0)}
    anchors = product(zooms, product((0, 0.5, 1), repeat=2))
    framings = {(zoom, *(anchor * (size1 - zoom * size0) + (zoom - 1) / 2)) for zoom, anchor in anchors}
    return [Framing(np.full(2, zoom), np.array(shift)) for zoom, *shift in sorted(framings)]


def _overlay_shaped(framing: Framing, images: tuple[GreyImage, GreyImage]) -> Overlay | None:
    """The cells that have stayed the same, or None if it is the scene that has stayed."""
    zoom, shift = framing
    whole = np.array([(0, 0), images[0].pixels.shape[::-1]])
    grid = rectify(images, lambda points: zoom * points + shift, zoom[0], whole, _SAMPLES, CELL_SAMPLES)
    correlations, textured, _ = compare_cells(grid)
    same = (correlations > _SAME_CORRELATION) & grid.shared
    smooth0, smooth1 = (image._replace(pixels=cv2.blur(image.pixels, (9, 9))) for image in images)
    clipped = ~same & (is_clipped(smooth0, grid.centres) | is_clipped(smooth1, zoom * grid.centres + shift))
    near_same = cv2.dilate(same.view(np.uint8), _SQUARE).view(bool)
    changed = textured & ~clipped & (correlations < _CHANGED_CORRELATION)
    wide = cv2.morphologyEx((~changed).view(np.uint8), cv2.MORPH_OPEN, _SQUARE).view(bool)
    is_dense = cv2.blur(same.astype(np.float32), (_SOLID_SIDE_CELLS,) * 2) > 0.5
    solid = (
        cv2.dilate(is_dense.view(np.uint8), _SQUARE).view(bool)
        & wide
        & near_same
        & (textured | same)
        & ~clipped
    )
    others = (textured & ~solid) * np.where(clipped, _CLIPPED_WEIGHT, 1) + _PLAIN_SHARE
    if _share_beyond_any_band(solid, others) > _MIN_SOLID_SHARE:
        return None
    if _gain_over_chance(grid, correlations, textured & ~near_same & ~clipped) > _MIN_GAIN:
        return None
    return Overlay(framing, grid.centres[same], _REACH_CELLS * CELL_SAMPLES * grid.step)


def _share_beyond_any_band(solid: np.ndarray, others: np.ndarray) -> float:
    """The share of the cells that are solid, without whichever band along an edge, or frame, holds most."""
    height, width = solid.shape
    rows, columns = max(1, round(_BAND_HEIGHT * height)), max(1, round(_BAND_WIDTH * width))
    frame = max(1, round(_FRAME_WIDTH * min(height, width)))
    parts = (
        np.s_[rows:],
        np.s_[:-rows],
        np.s_[:, columns:],
        np.s_[:, :-columns],
        np.s_[frame:-frame, frame:-frame],
    )
    return min(solid[part].sum() / (solid[part].sum() + others[part].sum() + 1) for part in parts)


def _gain_over_chance(grid: Rectified, correlations: np.ndarray, cells: np.ndarray) -> float:
    """Day and night from one spot agree a little everywhere. Two scenes agree as well when displaced."""
    displaced = grid._replace(gradients1=np.roll(grid.gradients1, CELL_SAMPLES // 2 + 1, (0, 1)))
    gains = np.abs(correlations[cells]) - np.abs(compare_cells(displaced).correlations[cells])
    return float(gains.sum() / (len(gains) + _PRIOR_CELLS))
