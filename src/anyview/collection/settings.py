"""What decides a collection's results, and the keys under which they are stored."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.matching.describer import Describer, get_describer
from anyview.matching.search import Effort

# Raise these with any change to what detection and description, or matching, give.
_FEATURES_REVISION, _MATCHES_REVISION = 1, 1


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
    effort: Effort
    seed: int

    def describer(self) -> Describer:
        describer = get_describer(self.model, self.device)
        if describer.fingerprint != self.weights:
            raise AnyviewError(f"{self.model}: a worker finds other weights there than the run began with")
        return describer

    def features_key(self, content: str) -> str:
        return digest(_FEATURES_REVISION, content, self.weights, self.max_keypoints)

    def matches_key(self, features_key0: str, features_key1: str) -> str:
        return digest(_MATCHES_REVISION, features_key0, features_key1, self.effort, self.seed)
