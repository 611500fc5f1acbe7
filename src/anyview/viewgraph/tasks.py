"""The work that is sent to workers. A task may run twice, or be killed, without harm."""

from collections.abc import Sequence
from functools import lru_cache

from anyview.errors import AnyviewError
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matches import Matches
from anyview.matching.network.describer import Describer
from anyview.matching.refine.subpixel import refine_full_size
from anyview.viewgraph.images import InputImage
from anyview.viewgraph.settings import Settings, WorkerError
from anyview.viewgraph.store.features import ImageRecord, StoredFeatures
from anyview.viewgraph.store.links import PairGeometry
from anyview.viewgraph.store.protocol import FeaturePacker
from anyview.viewgraph.verification import PairVerifier, recent_features

ImagePairs = Sequence[tuple[ImageRecord, ImageRecord]]
# The least cornerness is lower than for a pair, since the other views show up a patch that has slid.
_TRACK_CORNERNESS = 0.08
_RECENT_IMAGES = 8


def runs_quantised(settings: Settings) -> bool:
    """Only a worker knows whether its network runs in 8 bits."""
    return settings.describer().is_quantised


def describe_image(
    settings: Settings, pack: FeaturePacker, key: str, image: InputImage
) -> StoredFeatures | AnyviewError:
    """An image's own error comes back as a value, because a raised one would end the whole run."""
    try:
        description = image.open(settings)
    except WorkerError:
        raise
    except AnyviewError as error:
        return error
    return pack(key, description._replace(features=description.features.light()), settings.max_keypoints)


def screen_pairs(settings: Settings, verifier: PairVerifier, pairs: ImagePairs) -> list[int]:
    return [verifier.screen(settings, *pair) for pair in pairs]


def verify_pairs(
    settings: Settings, verifier: PairVerifier, pairs: ImagePairs, full_effort: bool
) -> list[PairGeometry]:
    _recent_pixels.cache_clear()
    return [verifier.verify(settings, *pair, full_effort) for pair in pairs]


@lru_cache(maxsize=_RECENT_IMAGES)
def _recent_pixels(stored: StoredFeatures, describer: Describer) -> LazyFeatures:
    return LazyFeatures(stored.grey(), describer)


def align_patches(
    settings: Settings, reference: ImageRecord, guesses: Sequence[tuple[ImageRecord, Matches]]
) -> list[Matches]:
    """Where the reference's patches really lie in each other image. Points are at full size."""
    recent_features.cache_clear()
    describer = settings.describer()
    view = _recent_pixels(reference.stored, describer).view
    return [
        refine_full_size(matches, view, _recent_pixels(image.stored, describer).view, _TRACK_CORNERNESS)
        for image, matches in guesses
    ]
