"""What moves with the camera is not the scene: captions, logos, frames, a dashboard, dust.

All of these keep their place in the frame while the rest of the image changes. When the rest keeps its
place too, the camera stood still, and there is no overlay.
"""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from anyview.matching.geometry.agreement import compare_cells
from anyview.matching.geometry.evidence import Evidence
from anyview.matching.matches import Matches
from anyview.matching.options import MatchOptions, OverlayOptions
from anyview.matching.refine.rectify import rectify
from anyview.media.images import GreyImage


class Overlay(NamedTuple):
    zoom: np.ndarray  # (2,), and `shift`: from the frame of image 0 to that of image 1
    shift: np.ndarray
    centres: np.ndarray = np.empty((0, 2))  # (N, 2) of the cells of image 0 that it covers
    reach: float = 0  # pixels from a centre

    def mirrored(self, image1: GreyImage) -> "Overlay":
        return self._replace(zoom=self.zoom * (-1, 1), shift=image1.flipped(self.shift[None])[0])

    def is_static(self, matches: Matches, options: OverlayOptions, slack: float = 1) -> np.ndarray:
        residuals = np.linalg.norm((matches.points1 - self.shift) / self.zoom - matches.points0, axis=1)
        return residuals < slack * np.polyval(options.residual, matches.scales)

    def without(self, matches: Matches, options: OverlayOptions) -> Matches:
        ends = np.stack([matches.points0, (matches.points1 - self.shift) / self.zoom])
        gaps, _ = KDTree(self.centres).query(ends, p=np.inf, distance_upper_bound=self.reach)
        return matches[np.isinf(gaps).all(0) & ~self.is_static(matches, options)]

    def hidden(self, images: tuple[GreyImage, GreyImage]) -> tuple[GreyImage, GreyImage]:
        """The images with the overlay's cells no longer opaque."""
        corners = self.centres[:, None] + np.array([[-self.reach], [self.reach]]) * 0.7
        hidden = []
        for image, boxes in zip(images, (corners, corners * self.zoom + self.shift), strict=True):
            shown = (
                np.ones(image.pixels.shape, np.uint8) if image.opaque is None else image.opaque * np.uint8(1)
            )
            for box in np.rint(boxes).astype(int).tolist():
                cv2.rectangle(shown, *box, 0, cv2.FILLED)  # type: ignore[call-overload]
            hidden.append(image._replace(opaque=shown.view(bool)))
        return hidden[0], hidden[1]

    def explains(self, inliers: Matches, options: OverlayOptions) -> bool:
        """Whether a fit has grown back onto the overlay."""
        return len(self.without(inliers, options)) < options.explains * len(inliers)


def _framings(image0: GreyImage, image1: GreyImage) -> list[Overlay]:
    """Between images of two sizes, an overlay keeps to an edge or the middle, and may scale with them."""
    size0, size1 = (np.array(image.pixels.shape[::-1]) for image in (image0, image1))
    zooms = {image0.mean_enlargement / image1.mean_enlargement, *(size1 / size0)}
    anchors = product(zooms, product((0, 0.5, 1), repeat=2))
    framings = {(zoom, *(anchor * (size1 - zoom * size0) + (zoom - 1) / 2)) for zoom, anchor in anchors}
    return [Overlay(np.full(2, zoom), np.array(shift)) for zoom, *shift in sorted(framings)]


def find_overlay(
    matches: Matches, images: tuple[GreyImage, GreyImage], options: MatchOptions
) -> Overlay | None:
    """One that keeps its place in the frame."""
    upright = matches[np.cos(matches.rotations) > np.cos(np.radians(options.overlay.max_rotation))]
    if len(upright) < options.overlay.min_matches:
        return None
    frame = max(_framings(*images), key=lambda framing: framing.is_static(upright, options.overlay).sum())
    return _examine(frame, upright, images, options)


def find_stamp(
    inliers: Matches, images: tuple[GreyImage, GreyImage], options: MatchOptions
) -> Overlay | None:
    """One that is put anywhere, as a badge is: small, upright and exactly the same, amid other things."""
    exact, limits = inliers[inliers.scores > options.geometry.exact], options.overlay
    if len(exact) < max(limits.stamp_share * len(inliers), 2 * limits.min_matches):
        return None
    if (
        _extent(exact.points0, images[0]) > limits.stamp_size
        or _extent(exact.points1, images[1]) > limits.stamp_size
    ):
        return None
    centred0, centred1 = (points - np.median(points, axis=0) for points in (exact.points0, exact.points1))
    zoom = np.median(np.linalg.norm(centred1, axis=1) / (np.linalg.norm(centred0, axis=1) + 1e-6))
    frame = Overlay(np.full(2, zoom), np.median(exact.points1 - zoom * exact.points0, axis=0))
    if frame.is_static(exact, limits).mean() < limits.stamp_rigidity:
        return None
    return _examine(frame, exact, images, options)


def find_tiles(
    found: Evidence, guide: int, images: tuple[GreyImage, GreyImage], both: MatchOptions
) -> Overlay | None:
    """One that repeats, and has matched itself some tiles on: a mere shift, under which little agrees.

    It is faint, so it shows only where an image is plain, and that is elsewhere in each.
    """
    inliers, agreement, options = found.fit.inliers, found.agreement, both.overlay
    shift = np.median(inliers.points1 - inliers.points0, axis=0)
    is_shift = np.median(np.abs(inliers.maps - np.eye(2)).max((1, 2))) < options.shift_only
    if not is_shift or np.hypot(*shift) < options.min_tile or images[0].size != images[1].size:
        return None
    if max(min(guide or found.support, found.support), found.blocks) >= options.beyond_tiles:
        return None
    if agreement.alike > options.tiles_alike * (agreement.alike + agreement.unlike):
        return None
    return Overlay(np.ones(2), shift, inliers.points0, both.agreement.cell)


def _extent(points: np.ndarray, image: GreyImage) -> float:
    """The share of the image that a box round nearly all the points covers."""
    return float(np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0).prod() / image.pixels.size)


def _examine(
    frame: Overlay, matches: Matches, images: tuple[GreyImage, GreyImage], both: MatchOptions
) -> Overlay | None:
    """The frame with the cells that follow it, unless the scene follows it too."""
    options, comparison = both.overlay, both.agreement
    static = matches[frame.is_static(matches, options)].points0
    if len(static) < options.min_matches:
        return None
    whole, cell = np.array([(0, 0), images[0].pixels.shape[::-1]]), comparison.cell
    grid = rectify(
        images, lambda xy: frame.zoom * xy + frame.shift, frame.zoom[0], whole, options.samples, cell
    )
    correlations, textured = compare_cells(grid, comparison)
    fixed = (correlations > options.fixed) & grid.shared
    if not textured.any() or _is_background(fixed, textured, options):
        return None
    # A slight turn or bend leaves one spot in place too, but then more matches just miss it.
    nearly = frame.is_static(matches, options, options.nearly).sum() - len(static)
    if nearly > len(static) and fixed[textured].sum() < options.min_matches:
        return None
    if _extent(static, images[0]) < options.compact:  # a faint watermark is known by its matches alone
        around = KDTree(static).query(grid.centres)[0] < options.around_matches * cell * grid.step
        if around[textured].mean() < options.min_solid:  # or it is the subject, on a plain ground
            fixed |= around

    # Day and night from one spot agree a little everywhere; two scenes do no better than by chance.
    rest = textured & (cv2.dilate(fixed.view(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    displaced = grid._replace(gradients1=np.roll(grid.gradients1, (cell // 2 + 1, cell // 2 + 1), (0, 1)))
    gains = np.abs(correlations[rest]) - np.abs(compare_cells(displaced, comparison)[0][rest])
    if len(gains) > 1 and gains.mean() > max(
        options.min_gain, options.significance * gains.std() / len(gains) ** 0.5
    ):
        return None
    return frame._replace(centres=grid.centres[fixed], reach=options.reach * cell * grid.step)


def _is_background(fixed: np.ndarray, textured: np.ndarray, options: OverlayOptions) -> bool:
    """A still camera's background is most of the image, or lies in wide parts round whatever moved."""
    if fixed[textured].mean() > options.most:
        return True
    wide = cv2.morphologyEx((fixed | ~textured).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    solid = wide.view(bool) & fixed & textured
    if solid[textured].mean() < options.min_solid:
        return False
    hull = cv2.fillConvexPoly(np.zeros_like(wide), cv2.convexHull(cv2.findNonZero(solid.view(np.uint8))), 1)
    return bool(hull[textured].mean() > options.most)
