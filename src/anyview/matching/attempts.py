"""The ways to look for an overlap between two images, and what each has found so far."""

from typing import Literal

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.tilts import slants_of, tilted_all_round, tilted_keypoints
from anyview.matching.features.values import Described
from anyview.matching.geometry.fitting import fit_seeds
from anyview.matching.matches import Matches
from anyview.matching.options import Growth, Tilts
from anyview.matching.tentative.consistency import DUPLICATE_PIXELS, globally_consistent, locally_consistent
from anyview.matching.tentative.guided import match_guided
from anyview.matching.tentative.nearest import match_nearest
from anyview.matching.verdict.candidates import Candidate, Circumstances, examine
from anyview.matching.verdict.overlay import Overlay, OverlayFinder
from anyview.threads import for_both

Step = Literal["keypoints", "subpixel", "more keypoints", "tilts", "affine", "guided"]

_MIN_SEEDS = 5  # consistent matches; fewer are not worth refining


class Attempts:
    def __init__(self, features: tuple[LazyFeatures, LazyFeatures], seed: int) -> None:
        self.features, self.seed = features, seed
        self.images = features[0].image, features[1].image
        self.candidates: list[Candidate] = []
        self.used: dict[Step, None] = {"keypoints": None}
        self.is_mirrored = False
        self.overlay: Overlay | None = None
        self._overlay_finder = OverlayFinder(self.images)

    def mirrored(self) -> "Attempts":
        """The same, with image 1 flipped. Both add to one list of candidates."""
        other = Attempts((self.features[0], self.features[1].mirrored()), self.seed)
        other.candidates, other.used, other.is_mirrored = self.candidates, self.used, True
        other.overlay = self.overlay and self.overlay.mirrored(self.images[1])
        return other

    def strongest(self, counts: tuple[int, int]) -> tuple[Described, Described]:
        return for_both(lambda side: self.features[side].strongest(counts[side]))

    def tilted(self, counts: tuple[int, int], tilts: Tilts) -> tuple[Described, Described]:
        def describe(side: int) -> Described:
            features = self.features[side]
            slanted = features.remembered(
                tilts, lambda: tilted_all_round(features.image, features.describer, tilts, features.options)
            )
            return features.strongest(counts[side]) + slanted

        self.used["tilts"] = None
        return for_both(describe)

    def guided(self, hypothesis: Matches, counts: tuple[int, int]) -> Matches:
        """Tentative matches where the hypothesis points, found with its slant undone."""
        options = self.features[0].options
        slants = slants_of(hypothesis, options)

        def describe(side: int) -> Described:
            features = self.features[side]
            if slants[side][0] < options.min_tilt:
                return features.strongest(counts[side])
            self.used["affine"] = None
            return tilted_keypoints(features.image, features.describer, slants[side], counts[side], options)

        keypoints = for_both(describe)
        self.used["guided"] = None
        return match_guided(*keypoints, hypothesis)

    def match(self, counts: tuple[int, int]) -> Matches:
        """Tentative matches between so many of each image's strongest keypoints."""
        return match_nearest(*for_both(lambda side: self._of_the_scene(side, counts[side])))

    def consistent(self, tentative: Matches) -> Matches:
        """Those that lie on the scene, and that their neighbours bear out."""
        return locally_consistent(self._on_the_scene(tentative).distinct(DUPLICATE_PIXELS))

    def verify(
        self, unguided: Matches, counts: tuple[int, int], growth: Growth, guided: Matches | None = None
    ) -> None:
        """Fit a geometry to consistent matches, the `guided` ones if given, and add it to the candidates."""
        seeds = globally_consistent(unguided if guided is None else guided)
        if len(seeds) < _MIN_SEEDS:
            return
        self.used["subpixel"] = None
        shown = self.images if self.overlay is None else self.overlay.hidden(self.images)
        view0, view1 = (
            one.view._replace(image=image) for one, image in zip(self.features, shown, strict=True)
        )
        found = fit_seeds(seeds, view0, view1, growth, self.seed)
        # Growth and blocks may find more of an overlay than the descriptor did.
        if found is None or not self._is_of_the_scene(found.fit.inliers):
            return
        circumstances = Circumstances(
            self.features,
            shown,
            self.strongest(counts),
            unguided,
            self.is_mirrored,
            is_guided=guided is not None,
            has_overlay=self.overlay is not None,
        )
        self.candidates.append(examine(found, circumstances))

    def _of_the_scene(self, side: int, count: int) -> Described:
        """An overlay's keypoints are strong. They would use up the count, and lure the scene's matches."""
        strongest = self.features[side].strongest(count)
        if self.overlay is None:
            return strongest
        strongest = self.features[side].strongest(count + self.overlay.covers(strongest.points, side).sum())
        is_clear = ~self.overlay.covers(strongest.points, side)
        return Described(*(column[is_clear] for column in strongest))

    def _on_the_scene(self, matches: Matches) -> Matches:
        """The matches without those on an overlay, which is looked for among them until one is found."""
        if self.overlay is None and (overlay := self._overlay_finder.find(matches)):
            self.overlay = overlay
            # The mirror's probe runs beside the direct search, and must leave their common list alone.
            if any(one.mirrored == self.is_mirrored for one in self.candidates):
                self.candidates[:] = [
                    one
                    for one in self.candidates
                    if one.mirrored != self.is_mirrored or self._is_of_the_scene(one.found.fit.inliers)
                ]
        return matches if self.overlay is None else self.overlay.without(matches)

    def _is_of_the_scene(self, inliers: Matches) -> bool:
        return 2 * len(self._on_the_scene(inliers)) >= len(inliers)
