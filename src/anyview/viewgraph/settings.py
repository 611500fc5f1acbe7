"""What decides a collection's results, and the keys under which they are stored."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer, get_describer
from anyview.matching.geometry.verification import coefficients
from anyview.matching.options import EFFORTS, WORKING_PIXELS, MatchOptions
from anyview.viewgraph.pairs.retrieval import vocabulary

MIN_MATCHES = 15  # what COLMAP asks of a pair
# Raise these when the code, and not its options, changes what extraction or matching gives.
_FEATURES_REVISION, _MATCHES_REVISION = 2, 3


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Settings:
    """Sent with every task. The paths are absolute, and the same on every worker."""

    photos: Path
    cache: Path
    model: str
    weights: str  # the fingerprint that `model` had when the run began
    device: str | None
    max_keypoints: int
    options: MatchOptions
    seed: int
    max_size: int | None = None  # the longer side at which photos are read
    masks: Path | None = None
    is_wide: bool = False  # whether the lens bends straight lines too far for a fundamental matrix

    def describer(self) -> Describer:
        describer = get_describer(self.model, self.device)
        if describer.fingerprint != self.weights:
            raise AnyviewError(f"{self.model}: a worker finds other weights there than the run began with")
        return describer

    def features_key(self, content: str) -> str:
        """Asked on the worker, which alone knows whether its network runs in 8 bits."""
        network = self.weights, self.describer().is_quantised, hashlib.sha256(vocabulary().data).hexdigest()
        options = self.options.features, self.max_keypoints, self.max_size or WORKING_PIXELS
        return digest(_FEATURES_REVISION, content, network, options)

    @cached_property
    def _matcher(self) -> str:
        return digest(_MATCHES_REVISION, self.options, coefficients(), self.seed, self.is_wide)

    def matches_key(self, features_key0: str, features_key1: str) -> str:
        return digest(self._matcher, features_key0, features_key1)

    def cheap(self) -> "Settings":
        """For the pass over every pair. It does not look for a mirror image, which would not link."""
        options, fast = self.options, EFFORTS["fast"]
        if options.exhaustive:
            return self
        quick = replace(options, first_keypoints=fast.first_keypoints, first_growth=fast.first_growth)
        return replace(
            self, options=replace(quick, escalates=False, mirror=replace(options.mirror, never_above=-1))
        )
