"""Subpixel matches spread over all that two pictures share, held to no global geometry."""

import numpy as np

from anyview.matching.describer import Describer
from anyview.matching.grow import Growth, grow
from anyview.matching.interpolate import without_strays
from anyview.matching.matches import Matches
from anyview.matching.neighbours import agreeing, prevailing
from anyview.matching.pairing import pair_up
from anyview.matching.photo import Described, Photo
from anyview.matching.refine import refine
from anyview.matching.search import DEFAULT_KEYPOINTS, search
from anyview.media.pictures import GreyPicture, shrunk_grey

_GRID_POINTS = 4000, 16000  # the second grid is finer, so that each point of the first has a partner
_GRID_SCALE = 1.5
_MIN_CORRELATION = 0.75
_GROWTH = Growth(rounds=14, cells=9000)


def _grid(picture: GreyPicture, dense: Describer, count: int, shrink: float) -> Described:
    """Described in the picture shrunk, so that the model need not bear the zoom; placed at working size."""
    photo = Photo(shrunk_grey(picture, shrink), dense)
    height, width = photo.picture.pixels.shape
    step = max(2.0, (height * width / count) ** 0.5)
    points = np.stack(np.meshgrid(np.arange(0, width, step), np.arange(0, height, step)), 2).reshape(-1, 2)
    points = points[photo.shows(points)]
    found = photo.describe(points, np.tile(_GRID_SCALE * np.eye(2), (len(points), 1, 1)))
    return found._replace(points=photo.tensor(photo.full_size(points)), frames=found.frames * shrink)


def find_anchors(photo0: Photo, photo1: Photo, dense: Describer, seed: int) -> Matches:
    """Keypoints tell whether and roughly how the pictures overlap; `dense` then matches a regular grid,
    which reaches surfaces without keypoints; and all of these grow."""
    fit = search(photo0, photo1, (DEFAULT_KEYPOINTS, DEFAULT_KEYPOINTS), "auto", seed).fit
    if fit is None:
        return Matches.none()
    inliers = fit.inliers
    is_swapped = np.median(inliers.zooms) < 1
    if is_swapped:  # from here on, picture 0 is the one that shows less detail
        inliers, photo0, photo1 = inliers.swapped(), photo1, photo0
    zoom = float(np.median(inliers.zooms))
    tentative = pair_up(photo0.strongest(DEFAULT_KEYPOINTS), photo1.strongest(DEFAULT_KEYPOINTS))
    on_grid = pair_up(
        _grid(photo0.picture, dense, _GRID_POINTS[0], 1),
        _grid(photo1.picture, dense, _GRID_POINTS[1], zoom),
    )
    seeds = prevailing(inliers + agreeing(tentative.distinct(2)) + agreeing(on_grid))
    seeds = refine(seeds, photo0, photo1)
    seeds = seeds[seeds.scores > _MIN_CORRELATION].distinct(2)
    anchors = grow(seeds, photo0, photo1, _GROWTH) if len(seeds) else seeds
    for _ in range(2):  # strays vouch for each other at first
        anchors = without_strays(anchors) if len(anchors) else anchors
    if len(anchors) < len(inliers):  # from day to night patches do not correlate
        anchors = inliers
    return anchors.swapped() if is_swapped else anchors
