"""Where a stage, a table or a map says that the images lie. Matches correct that, and it places the rest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from anyview.media.images import Metadata, PixelGrid, PixelSize
from anyview.media.maps import claimed_pixels, is_on_a_map
from anyview.registration.geometry.transforms import fit_transform, image_corners, upsampling_matrix
from anyview.registration.mosaicking.link import Link, Pair

Claims = dict[int, np.ndarray]  # each image's matrix to a common frame of pixels
_NEIGHBOURS = 4  # of each image, by its position
_AGREEMENT_RATIO = 0.15  # of a link's shift, by which a stage's step may differ from it
_GRID_TOLERANCE_RATIO = 0.08  # of a tile, by which a stage may miss its grid
_MIN_SECOND_AXIS = 0.2  # of the first singular value of the steps, for them to span the plane


class Positions(NamedTuple):
    """The images' places, in a frame whose unit and axes need not be those of their pixels."""

    places: dict[int, np.ndarray]
    to_pixels: (
        np.ndarray | None
    )  # the 2x2 matrix from a step between places to one in pixels, if it is stated

    def claims(self, to_pixels: np.ndarray) -> Claims:
        origin = next(iter(self.places.values()))
        return {
            index: upsampling_matrix(1, *to_pixels @ (place - origin)) for index, place in self.places.items()
        }

    def neighbours(self) -> list[Pair]:
        """Each image with those nearest to it."""
        indices, places = np.array(list(self.places)), np.array(list(self.places.values()))
        _, nearest = KDTree(places).query(places, min(_NEIGHBOURS + 1, len(places)))
        ends = np.sort(
            indices[np.dstack([nearest[:, :1].repeat(nearest.shape[1] - 1, 1), nearest[:, 1:]])], axis=2
        )
        return sorted({(a, b) for a, b in ends.reshape(-1, 2).tolist()})

    def calibrated(self, links: Sequence[Link]) -> np.ndarray | None:
        """Fit `to_pixels` to the links: a stage's axes are often flipped or swapped, and its unit unknown."""
        links = [link for link in links if set(link.ends) <= self.places.keys()]
        steps = np.array([self.places[link.ends[1]] - self.places[link.ends[0]] for link in links]).reshape(
            -1, 2
        )
        shifts = np.array([np.median(link.points[0] - link.points[1], axis=0) for link in links]).reshape(
            -1, 2
        )
        has_moved = steps.any(1)
        steps, shifts = steps[has_moved], shifts[has_moved]
        if not len(steps):
            return None

        def agreeing(matrix: np.ndarray) -> np.ndarray:
            return np.linalg.norm(steps @ matrix.T - shifts, axis=1) < _AGREEMENT_RATIO * np.linalg.norm(
                shifts, axis=1
            )

        guesses = [] if self.to_pixels is None else [self.to_pixels]
        for step, shift in zip(steps, shifts, strict=True):
            for flip in (np.eye(2), np.diag([1.0, -1])):
                factor = (shift @ (1, 1j)) / (flip @ step @ (1, 1j))
                guesses.append(np.array([[factor.real, -factor.imag], [factor.imag, factor.real]]) @ flip)
        # Steps that are counted in rows and columns have a length of their own along each axis.
        across = np.abs(steps[:, :1] * steps[:, 1] - steps[:, 1:] * steps[:, 0])
        lengths = np.linalg.norm(steps, axis=1)
        for first, second in np.argwhere(np.triu(across > _MIN_SECOND_AXIS * np.outer(lengths, lengths)))[
            :50
        ]:
            guesses.append(np.linalg.solve(steps[[first, second]], shifts[[first, second]]).T)
        best = max(guesses, key=lambda matrix: agreeing(matrix).sum())
        inliers = agreeing(best)
        # The least squares correction leaves alone a direction in which the stage was not seen to move.
        residuals = shifts[inliers] - steps[inliers] @ best.T
        return best + np.linalg.lstsq(steps[inliers], residuals, rcond=_MIN_SECOND_AXIS)[0].T


def stage_positions(metadata: Sequence[Metadata]) -> Positions | None:
    """The positions that the images' own files state, if they tell at least two apart."""
    places, unit = {}, None
    for index, about in enumerate(metadata):
        if about.stage_positions:
            unit = unit or about.stage_positions[0].x.unit
            lengths = [PixelSize(one.value, 0, one.unit).to(unit) for one in about.stage_positions[0]]
            if all(lengths):
                places[index] = np.array([length.x for length in lengths if length])
    if unit is None or len({tuple(place) for place in places.values()}) < 2:
        return None
    pixel = (
        PixelSize(1, 1, unit)
        if unit == "pixel"
        else metadata[0].pixel_size and metadata[0].pixel_size.to(unit)
    )
    return Positions(places, None if pixel is None else np.diag([1 / pixel.x, 1 / pixel.y]))


def map_claims(grids: Sequence[PixelGrid]) -> Claims:
    """Place georeferenced images in the pixels of the first of them. Any other image has no claim."""
    on_map = {index: grid for index, grid in enumerate(grids) if is_on_a_map(grid)}
    claims = {}
    for index, grid in on_map.items():
        corners = image_corners(grid.size)
        if (there := claimed_pixels(grid, next(iter(on_map.values())), corners)) is not None:
            claims[index] = fit_transform("affine", corners, there)
    return claims if len(claims) > 1 else {}


def grid_claims(matrices: Mapping[int, np.ndarray], count: int, size: tuple[int, int]) -> Claims:
    """Find the grid that a stage scanned in the images' order, from the places of some, and give all of it.

    The stage went along lines of one length, and either flew back or snaked. There is no answer unless
    every such scan that fits the known places agrees on the others.
    """
    known, order = list(matrices), np.arange(count)
    corners = np.array([matrix[:2, 2] for matrix in matrices.values()])
    layouts = []
    for length in (length for length in range(2, count + 1) if count % length == 0):
        line, along = np.divmod(order, length)
        for place in (along, np.where(line % 2, length - 1 - along, along)):
            cells = np.column_stack([np.ones(count), place, line][: 2 + (length < count)])
            steps, _, rank, _ = np.linalg.lstsq(cells[known], corners)
            fits = np.abs(cells[known] @ steps - corners).max() < _GRID_TOLERANCE_RATIO * max(size)
            if (
                fits and rank < cells.shape[1]
            ):  # the known images are one of its lines, and the rest could be anywhere
                return {}
            if fits and rank < len(known):
                layouts.append(cells @ steps)
    if not layouts or np.ptp(layouts, axis=0).max() > _GRID_TOLERANCE_RATIO * max(size):
        return {}
    return {index: upsampling_matrix(1, *corner) for index, corner in enumerate(layouts[0])}
