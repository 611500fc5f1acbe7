"""The ways to look for an overlap between two images, and what each has found so far."""

from typing import Literal, NamedTuple

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.tilts import slants_of, tilted_all_round, tilted_keypoints
from anyview.matching.features.values import Described
from anyview.matching.geometry.evidence import Evidence, gather_evidence
from anyview.matching.geometry.overlay import Overlay, find_overlay, find_stamp, find_tiles
from anyview.matching.geometry.verification import LogOdds, Terms, in_context, log_odds, terms
from anyview.matching.matches import Matches
from anyview.matching.options import Growth, MatchOptions, Tilts
from anyview.matching.tentative.consistency import globally_consistent, locally_consistent
from anyview.matching.tentative.guided import match_guided
from anyview.matching.tentative.nearest import match_nearest
from anyview.threads import at_once, for_both

Step = Literal["keypoints", "subpixel", "more keypoints", "tilts", "affine", "guided"]


class Candidate(NamedTuple):
    evidence: Evidence
    terms: Terms
    mirrored: bool  # if so, the fit is to image 1 flipped left to right


class Attempts:
    def __init__(self, features: tuple[LazyFeatures, LazyFeatures], options: MatchOptions, seed: int) -> None:
        self.features, self.options, self.seed = features, options, seed
        self.images = features[0].image, features[1].image
        self.candidates: list[Candidate] = []
        self.overlays: list[Overlay] = []
        self.used: dict[Step, None] = {"keypoints": None}
        self.is_mirrored, self._tried, self._has_fixed_overlay = False, 0.0, False

    def mirrored(self) -> "Attempts":
        """The same, with image 1 flipped. Both add to one list of candidates."""
        other = Attempts((self.features[0], self.features[1].mirrored()), self.options, self.seed)
        other.candidates, other.used, other.is_mirrored = self.candidates, self.used, True
        other.overlays = [overlay.mirrored(self.images[1]) for overlay in self.overlays]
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

    def match(self, keypoints: tuple[Described, Described]) -> Matches:
        self._tried = max(self._tried, (len(keypoints[0].points) * len(keypoints[1].points)) ** 0.5)
        return match_nearest(*keypoints, self.options.tentative)

    def consistent(self, tentative: Matches) -> Matches:
        """Those that lie on the scene, and that their neighbours bear out."""
        options, known = self.options, list(self.overlays)

        def filtered(overlays: list[Overlay]) -> Matches:
            kept = tentative
            for overlay in overlays:
                kept = overlay.without(kept, options.overlay)
            return locally_consistent(kept.distinct(options.tentative.duplicate), options.tentative)

        # A new overlay is rare, so the filter does not wait to hear of one.
        consistent, _ = at_once(lambda: filtered(known), lambda: self._look_for_overlay(tentative))
        return consistent if len(self.overlays) == len(known) else filtered(self.overlays)

    def verify(self, consistent: Matches, growth: Growth, guide: int = 0) -> None:
        seeds = globally_consistent(consistent, self.options.tentative)
        if len(seeds) < self.options.geometry.min_seeds:
            return
        self.used["subpixel"] = None
        images = self.images
        for overlay in self.overlays:
            images = overlay.hidden(images)
        view0, view1 = (
            features.view._replace(image=shown) for features, shown in zip(self.features, images, strict=True)
        )
        found = gather_evidence(seeds, view0, view1, growth, self.seed, self.options)
        if found is None:
            return
        inliers = found.fit.inliers
        # Growth and blocks may have found more of an overlay than the descriptor did.
        own_terms, _ = at_once(
            lambda: terms(found, self._tried, guide), lambda: self._look_for_overlay(inliers)
        )
        if more := find_stamp(inliers, images, self.options) or find_tiles(
            found, guide, images, self.options
        ):
            self.overlays.append(more)
        self.candidates.append(Candidate(found, own_terms, self.is_mirrored))
        self.candidates[:] = [
            one
            for one in self.candidates
            if one.mirrored != self.is_mirrored
            or not any(
                overlay.explains(one.evidence.fit.inliers, self.options.overlay) for overlay in self.overlays
            )
        ]

    def _look_for_overlay(self, matches: Matches) -> None:
        if not self._has_fixed_overlay and (found := find_overlay(matches, self.images, self.options)):
            self._has_fixed_overlay = True
            self.overlays.append(found)

    def odds(self, candidate: Candidate) -> LogOdds:
        same_side = [one.terms for one in self.candidates if one.mirrored == candidate.mirrored]
        odds = log_odds(in_context(candidate.terms, same_side))
        return odds._replace(
            beyond_chance=odds.beyond_chance - self.options.overlay.penalty * bool(self.overlays)
        )

    def follow(self, hypothesis: Matches, counts: tuple[int, int], growth: Growth) -> None:
        """Match again where the hypothesis points, with its slant undone."""
        options = self.options.features
        slants = slants_of(hypothesis, options)

        def describe(side: int) -> Described:
            features = self.features[side]
            if slants[side][0] < options.min_tilt:
                return features.strongest(counts[side])
            self.used["affine"] = None
            return tilted_keypoints(features.image, features.describer, slants[side], counts[side], options)

        tentative = match_guided(*for_both(describe), hypothesis, self.options.tentative)
        self.used["guided"] = None
        self.verify(self.consistent(tentative), growth, len(hypothesis))
