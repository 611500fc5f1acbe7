"""Matching two images: the public call."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import cast, get_args

from anyview.devices import Device
from anyview.errors import AnyviewError
from anyview.matching.extraction import Features, open_features
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.network.describer import Describer, ModelSource, get_describer
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS, Effort, MatchOptions
from anyview.matching.result import UnverifiedMatch, VerifiedMatch, full_size_result
from anyview.matching.search import search
from anyview.media.images import ImageSource, masked
from anyview.media.thumbnails import Thumbnail
from anyview.threads import for_both
from anyview.weights import SHIPPED


def checked_effort(effort: Effort) -> MatchOptions:
    if effort not in get_args(Effort):
        raise AnyviewError(f"effort must be one of {', '.join(get_args(Effort))}, not {effort!r}")
    return EFFORTS[effort]


def checked_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise AnyviewError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    return int(seed)


def describer_for(images: Sequence[object], model: ModelSource | None, device: Device | None) -> Describer:
    """The model that is asked for, or else that of any `Features` given, or else the shipped one."""
    inherited = next((image._features.describer for image in images if isinstance(image, Features)), None)
    if inherited is not None and model is None:
        return inherited if device is None else inherited.on(device)
    return get_describer(SHIPPED if model is None else model, device)


def match(
    image0: ImageSource | Features,
    image1: ImageSource | Features,
    *,
    mask0: ImageSource | None = None,
    mask1: ImageSource | None = None,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: Device | None = None,
    seed: int = 0,
) -> VerifiedMatch | UnverifiedMatch:
    """Match two images across any rotation, zoom or mirror, and verify their geometry.

    Args:
        image0: A path, PIL image, array, tensor, or `Features` from `extract`.
        image1: The same for the second image.
        mask0: An image or array of image 0's size. What is 0, transparent or NaN in it is ignored.
        mask1: The same for image 1.
        effort: "fast" tries once, "auto" tries harder while the evidence is weak, and "thorough" always does.
        model: A shipped model's name, a file from `anyview train`, or a module. By default that of any
            `Features` given, and otherwise "gift-polar".
        device: "cpu", "cuda" or "cuda:N". By default that of any `Features`, or a GPU when there is one.
        seed: Of the robust fit. The same input and seed give the same matches.

    Returns:
        A `MatchResult` with the matches and their geometry, not `verified` if the images do not overlap.

    Raises:
        AnyviewError: An image cannot be read, or an argument is not valid.

    Examples:
        >>> result = anyview.match("a.jpg", "b.jpg")
        >>> if result.verified:
        ...     print(len(result.points0), result.model, result.rotation)
    """
    options, seed = checked_effort(effort), checked_seed(seed)
    images = image0, image1
    describer = describer_for(images, model, device)

    def opened(side: int) -> LazyFeatures:
        features, mask = open_features(images[side], describer), (mask0, mask1)[side]
        return (
            features if mask is None else LazyFeatures(masked(features.image, mask, f"mask{side}"), describer)
        )

    features0, features1 = for_both(opened)
    limit0, limit1 = (image._limit if isinstance(image, Features) else DEFAULT_KEYPOINTS for image in images)
    outcome = search(features0, features1, (limit0, limit1), options, seed)
    greys = features0.image, features1.image
    thumbnails = for_both(lambda side: Thumbnail.of(greys[side].pixels, greys[side].size))
    result = replace(full_size_result(outcome, *greys), thumbnails=thumbnails)
    return cast("VerifiedMatch | UnverifiedMatch", result)
