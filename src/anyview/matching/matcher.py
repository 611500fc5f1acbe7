"""Matching two pictures: the public call."""

from numbers import Integral
from typing import get_args

import torch

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.matching.attempts import for_both
from anyview.matching.extraction import Features, open_photo
from anyview.matching.features.describer import ModelSource, get_describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS, Effort, MatchOptions
from anyview.matching.result import MatchResult, full_size_result
from anyview.matching.search import search
from anyview.media.images import ImageSource, masked
from anyview.weights import SHIPPED


def checked_effort(effort: Effort) -> MatchOptions:
    if effort not in get_args(Effort):
        raise AnyviewError(f"effort must be one of {', '.join(get_args(Effort))}, not {effort!r}")
    return EFFORTS[effort]


def checked_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise AnyviewError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    return int(seed)


@full_precision_inference()
def match(
    image0: ImageSource | Features,
    image1: ImageSource | Features,
    *,
    mask0: ImageSource | None = None,
    mask1: ImageSource | None = None,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: str | torch.device | None = None,
    seed: int = 0,
) -> MatchResult:
    """Match two pictures (paths, PIL images, arrays, tensors or `Features`) and verify the geometry.

    Pictures that do not overlap give a result that is not `verified`; bad input raises `AnyviewError`.
    A mask is a picture or array of its image's size, and what is 0 in it is ignored.
    `model` and `device` default to those of any `Features` given, else to the shipped weights, on a
    GPU when there is one.
    """
    options, seed = checked_effort(effort), checked_seed(seed)
    images = image0, image1
    inherited = next((image._photo.describer for image in images if isinstance(image, Features)), None)
    if inherited is not None and model is None:
        describer = inherited if device is None else inherited.on(device)
    else:
        describer = get_describer(SHIPPED if model is None else model, device)

    def opened(side: int) -> LazyFeatures:
        photo, mask = open_photo(images[side], describer), (mask0, mask1)[side]
        return photo if mask is None else LazyFeatures(masked(photo.picture, mask, f"mask{side}"), describer)

    photo0, photo1 = for_both(opened)
    limit0, limit1 = (image._limit if isinstance(image, Features) else DEFAULT_KEYPOINTS for image in images)
    outcome = search(photo0, photo1, (limit0, limit1), options, seed)
    return full_size_result(outcome, photo0.picture, photo1.picture)
