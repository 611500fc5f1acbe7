"""From a mosaic's images to the place of each: what to link, and when to believe a stage, a map or a grid."""

import math
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import PixelGrid
from anyview.progress import Listener, metered
from anyview.registration.geometry.transforms import image_corners, transform_points, upsampling_matrix
from anyview.registration.mosaicking.link import Link, components, groups_of
from anyview.registration.mosaicking.linking import by_keypoints
from anyview.registration.mosaicking.linking.by_correlation import Correlator
from anyview.registration.mosaicking.linking.pairs import link_unguided, overlapping_pairs
from anyview.registration.mosaicking.placing.adjustment import PURE_ROTATION, Lens, Placed
from anyview.registration.mosaicking.placing.claims import Claims, Positions, grid_claims, map_claims
from anyview.registration.mosaicking.placing.layout import MosaicLayout, lay_out
from anyview.registration.mosaicking.placing.motion_models import (
    MotionModel,
    fit_motion_model,
    simplest_motion_model,
)
from anyview.registration.mosaicking.sources import Sources
from anyview.registration.settings import RegistrationSettings

_CALIBRATION_PAIRS = 40  # of neighbours on the stage
_CLAIM_REACH_RATIO = 0.1  # of an image's longer side, by which a stage, a map or a grid may be off
_LAYOUT_REACH_RATIO = 0.05  # likewise for a layout, between images that it has no link of
_CIRCLE_REACH_RATIO = 0.4  # and between the two ends of a circle that is still open
_MIN_SPAN_RATIO = 0.25  # of an image's longer side, which positions in pixels span at least
_MAX_EMPTY_RATIO = 400  # of the canvas's area to that of the images; past it, a position is wrong
_MAX_ERROR_SIDE_RATIO = 0.02  # of an image's longer side, past which a kind of transform does not fit
_ROTATION_MAX_ERROR_RATIO = 1.25  # times a planar layout's error, for a rotation that keeps more links to win


class Arrangement(NamedTuple):
    layout: MosaicLayout | None  # None if no two images fit together
    left_out: dict[int, str]
    unmatched: Sequence[int] = ()  # the images that a stage, a map or the grid alone has placed
    placed_by: str = ""  # which of those
    map_image: int | None = None  # the layout is in the pixels of this image's georeferencing


class Arranger:
    """Arranges one mosaic. `transform` is a motion model, or "auto"."""

    def __init__(
        self, sources: Sources, transform: str, settings: RegistrationSettings, listener: Listener | None
    ) -> None:
        self._sources, self._transform, self._settings, self._listener = (
            sources,
            transform,
            settings,
            listener,
        )
        self._sizes, self._correlator = sources.sizes, Correlator(sources)
        self._side = float(np.median(np.max(self._sizes, axis=1)))
        self._blank = set(filter(sources.is_blank, range(len(sources))))

    @property
    def _links(self) -> list[Link]:
        return [link for _, link in sorted(self._correlator.links.items())]

    def arrange(self, positions: Positions | None) -> Arrangement:
        grids = [PixelGrid(one.size, one.metadata.georeferencing) for one in self._sources.all]
        if claims := map_claims(grids):
            if positions is not None:
                self._sources.warnings.append(
                    "the positions are not used, since the pictures are georeferenced"
                )
            return self._by_claims(claims, "their georeferencing")._replace(map_image=min(claims))
        if positions is not None and (claims := self._calibrated(positions)):
            return self._by_claims(claims, "their positions")

        textured = [index for index in range(len(self._sources)) if index not in self._blank]
        link_unguided(self._sources, self._correlator, textured, self._listener)
        layout = self._completed_layout()
        if (
            layout is not None
            and len(layout.placed.matrices) < len(self._sources)
            and (claims := self._grid(layout))
        ):
            return self._by_claims(claims, "the grid of the others")
        is_apart = layout is None or not layout.placed.matrices.keys() >= set(textured)
        if is_apart and self._link_by_keypoints(() if layout is None else layout.rejected):
            layout = self._completed_layout()
        return Arrangement(layout, self._reasons({} if layout is None else layout.placed.matrices))

    def _link_by_keypoints(self, rejected: Sequence[Link] = ()) -> bool:
        """Try the matcher between the groups that are still apart, and tell whether any link is new.

        Rejected links join no groups. A rotated image may correlate roughly, and yet need its keypoints.
        """
        sources = self._sources
        if len(sources) - len(self._blank) < 2 or len(sources) > by_keypoints.MAX_IMAGES:
            return False
        rejected_pairs = {link.ends for link in rejected}
        known = [link for link in self._links if link.ends not in rejected_pairs]
        more = by_keypoints.link_by_keypoints(
            sources, self._correlator, known, self._blank, self._settings, self._listener
        )
        self._correlator.links.update(more)
        return bool(more)

    def _reasons(self, placed: Container[int]) -> dict[int, str]:
        """Say why each image that is not placed is left out."""
        linked = {end for pair in self._correlator.links for end in pair}

        def reason(index: int) -> str:
            if index in linked:
                return "does not join the largest group"
            if index in self._blank:
                return "has too little detail to match"
            if len(self._sources) > by_keypoints.MAX_IMAGES:
                return f"correlates with no other, and keypoints are for {by_keypoints.MAX_IMAGES} at most"
            return "overlaps none of the others"

        return {index: reason(index) for index in range(len(self._sources)) if index not in placed}

    def _motion_model(self, links: Sequence[Link]) -> MotionModel:
        if self._transform == "auto":
            return simplest_motion_model(links, self._sizes, self._sources.fine(links[0].ends[0]).step)
        if self._transform == PURE_ROTATION:
            return fit_motion_model(PURE_ROTATION, links, self._sizes)
        return MotionModel(self._transform, Lens())

    def _checked(self, layout: MosaicLayout) -> MosaicLayout:
        if (
            error := float(np.median(layout.errors))
        ) > _MAX_ERROR_SIDE_RATIO * self._side and self._transform != "auto":
            best = simplest_motion_model(self._links, self._sizes, 1).kind
            raise AnyviewError(
                f"the pictures match, but {layout.kind} misses by {error:.0f} px; try --transform {best}"
            )
        return layout

    def _link_predicted(self, matrices: Mapping[int, np.ndarray], are_rays: bool, reach_ratio: float) -> bool:
        """Link the pairs that should overlap when so placed, and tell whether any link is new."""
        count = len(self._correlator.links)
        pairs = overlapping_pairs(matrices, self._sizes, are_rays, reach_ratio / 4)
        for pair in metered(
            [one for one in pairs if self._blank.isdisjoint(one)], self._listener, "matching"
        ):
            self._correlator.link_near(pair, pairs[pair], reach_ratio * self._side)
        return len(self._correlator.links) > count

    def _completed_layout(self) -> MosaicLayout | None:
        """Lay out the largest group, link what then overlaps in it, and lay it out again."""
        if not self._links:
            return None
        model = self._motion_model(links := components(self._links)[0])
        layout, is_rotation = self._checked(lay_out(links, self._sizes, model)), model.kind == PURE_ROTATION
        self._link_predicted(
            layout.placed.matrices, is_rotation, _CIRCLE_REACH_RATIO if is_rotation else _LAYOUT_REACH_RATIO
        )
        # Under a long lens, a plane fits each link of a circle, and cannot see that its ends meet.
        self._correlator.link((min(layout.placed.matrices), max(layout.placed.matrices)))
        if len(more := components(self._links)[0]) > len(links):
            layout = lay_out(more, self._sizes, model)
        if layout.rejected and self._transform == "auto" and not is_rotation:
            turned = lay_out(more, self._sizes, fit_motion_model(PURE_ROTATION, more, self._sizes))
            is_as_close = np.median(turned.errors) < _ROTATION_MAX_ERROR_RATIO * np.median(layout.errors)
            if is_as_close and len(turned.rejected) < len(layout.rejected):
                return turned
        return layout

    def _calibrated(self, positions: Positions) -> Claims:
        """Turn positions into pixels, by the matches of some neighbours, or else as they are stated."""
        pairs = [pair for pair in positions.neighbours() if self._blank.isdisjoint(pair)]
        pairs = pairs[:: len(pairs) // _CALIBRATION_PAIRS + 1]
        stated = {} if positions.to_pixels is None else positions.claims(positions.to_pixels)
        expected = overlapping_pairs(stated, self._sizes, False) if stated else {}
        if checked := [pair for pair in pairs if pair in expected]:
            for pair in checked:
                self._correlator.link_near(pair, expected[pair], _CLAIM_REACH_RATIO * self._side)
        # With one axis flipped, the pairs along the other still match as stated.
        for pair in pairs if len(self._correlator.links) < 0.8 * len(checked) or not checked else ():
            self._correlator.link(pair)
        to_pixels = positions.calibrated(self._links)
        self._correlator.links.clear()
        if to_pixels is not None:
            return positions.claims(to_pixels)
        # Rows and columns, or millimetres, would pile the tiles up if they were taken for pixels.
        if (
            stated
            and np.ptp([one[:2, 2] for one in stated.values()], axis=0).max() > _MIN_SPAN_RATIO * self._side
        ):
            return stated
        self._sources.warnings.append(
            "the positions are not used: their unit is unknown, and no neighbours match"
        )
        return {}

    def _grid(self, layout: MosaicLayout) -> Claims:
        """Give every image's place in the grid, unless two neighbours there have texture and do not match."""
        matrices = layout.placed.matrices
        if layout.kind != "translation" or len(set(self._sizes)) > 1:
            return {}
        claims = grid_claims(matrices, len(self._sources), self._sizes[0])
        if not claims:
            return {}
        self._link_predicted(claims, False, _CLAIM_REACH_RATIO)
        groups, corners = groups_of(self._links, claims), image_corners(self._sizes[0])
        for (a, b), matrix in overlapping_pairs(claims, self._sizes, False).items():
            overlaps = (
                (a, transform_points(np.linalg.inv(matrix), corners)),
                (b, transform_points(matrix, corners)),
            )
            if not groups.connected(a, b) and not any(
                self._sources.is_blank(*overlap) for overlap in overlaps
            ):
                return {}
        return claims

    def _by_claims(self, claims: Claims, source: str) -> Arrangement:
        """Each linked group is laid out by its matches, and lies as a whole where its images claim to."""
        self._check_extent(claims, source)
        self._link_predicted(claims, False, _CLAIM_REACH_RATIO)
        if not self._links and overlapping_pairs(claims, self._sizes, False):
            self._link_by_keypoints()
        # An image that nothing is said of may still match those that have a place.
        for stray in sorted(set(range(len(self._sources))) - claims.keys() - self._blank):
            for other in claims:
                self._correlator.link((min(stray, other), max(stray, other)))
        groups = [
            group
            for group in components(self._links)
            if any(end in claims for link in group for end in link.ends)
        ]
        model = self._motion_model(self._links) if groups else MotionModel("translation", Lens())
        if self._transform == PURE_ROTATION:
            raise AnyviewError(
                f"by {source} the pictures lie on a plane, which --transform rotation cannot give"
            )
        if model.kind == PURE_ROTATION:  # a stage or a map is flat
            model = MotionModel("homography", Lens())
        layouts = [self._checked(lay_out(group, self._sizes, model)) for group in groups]
        matched = {
            index: matrix for layout in layouts for index, matrix in self._anchored(layout, claims).items()
        }
        layout = MosaicLayout(
            model.kind,
            Placed(claims | matched, Lens()),
            layouts[0].centre if layouts else min(claims),
            np.concatenate([np.empty(0), *(one.errors for one in layouts)]),
            [link for one in layouts for link in one.rejected],
        )
        return Arrangement(
            layout, self._reasons(layout.placed.matrices), sorted(claims.keys() - matched.keys()), source
        )

    def _anchored(self, layout: MosaicLayout, claims: Claims) -> Claims:
        """Move a group's layout into the claims' frame, by their median difference."""
        claimed = [index for index in layout.placed.matrices if index in claims]
        if not claimed:
            return {}
        anchor = layout.centre if layout.centre in claims else claimed[0]
        to_frame = claims[anchor] @ np.linalg.inv(layout.placed.matrices[anchor])
        matrices = {index: to_frame @ matrix for index, matrix in layout.placed.matrices.items()}
        middles = {index: np.divide(self._sizes[index], 2) for index in claimed}
        offsets = [
            transform_points(claims[i], middle) - transform_points(matrices[i], middle)
            for i, middle in middles.items()
        ]
        shift = upsampling_matrix(1, *np.median(offsets, axis=0))
        return {index: shift @ matrix for index, matrix in matrices.items()}

    def _check_extent(self, claims: Claims, source: str) -> None:
        outlines = {
            index: transform_points(matrix, image_corners(self._sizes[index]))
            for index, matrix in claims.items()
        }
        points = np.vstack(list(outlines.values()))
        width, height = np.ptp(points, axis=0)
        covered = sum(float(np.ptp(outline, axis=0).prod()) for outline in outlines.values())
        if not width * height < _MAX_EMPTY_RATIO * covered:
            middle = np.median(points, axis=0)
            furthest = max(outlines, key=lambda index: math.dist(outlines[index][0], middle))
            raise AnyviewError(
                f"by {source}, the pictures would lie on an almost empty canvas of "
                f"{width:,.0f} by {height:,.0f} pixels; {self._sources.names[furthest]} is the furthest out"
            )
