"""The work that is sent to workers. A task may run twice, or be killed, without harm."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer, get_describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.geometry.fit import Fit
from anyview.matching.indices import keypoint_pairs
from anyview.matching.matches import Matches
from anyview.matching.options import WORKING_PIXELS
from anyview.matching.refine.subpixel import refine_full_size
from anyview.matching.result import full_size_result
from anyview.matching.search import search
from anyview.matching.tentative.consistency import locally_consistent
from anyview.matching.tentative.nearest import match_nearest
from anyview.media.images import masked, read_exif, read_grey, read_pixels, read_preview, upright
from anyview.viewgraph.pairs.retrieval import vlad
from anyview.viewgraph.settings import MIN_MATCHES, Settings
from anyview.viewgraph.store.features import ImageRecord, load_entry, load_photo, load_picture, save_photo
from anyview.viewgraph.store.matches import MATCH_ROW, Link
from anyview.weights import SHIPPED

_PREVIEW_SIDE = 1024
_TRACK_CORNERNESS = 0.08  # lower than for a pair: the other views show up a patch that has slid
_PIXELS_PER_FIRST_KEYPOINT = 1000  # in a larger picture, fewer of the strongest keypoints repeat


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise AnyviewError(f"{path}: {error.strerror}") from error


def mask_file(masks: Path | None, name: str) -> Path | None:
    """COLMAP's convention: the photo's name with .png added or, failing that, in place of its ending."""
    names = f"{name}.png", Path(name).with_suffix(".png")
    return masks and next((masks / one for one in names if (masks / one).is_file()), None)


def working_pixels(settings: Settings, shape: tuple[int, ...]) -> int:
    if settings.max_size is None:
        return WORKING_PIXELS
    return math.ceil(settings.max_size**2 * min(shape[:2]) / max(shape[:2]))


def describe_photo(settings: Settings, name: str) -> tuple[ImageRecord | str, bool]:
    """The photo's entry, or why it is left out; and whether that took any work."""
    path, mask = settings.photos / name, mask_file(settings.masks, name)
    if not settings.photos.is_dir() or not settings.cache.is_dir():
        raise AnyviewError(f"{settings.photos}: every worker must see this folder, and {settings.cache}")
    describer = settings.describer()
    try:
        content = file_digest(path)
        key = settings.features_key(content + (file_digest(mask) if mask else ""))
        file = settings.cache / "features" / key[:2] / f"{key}.npz"
        with suppress(AnyviewError):  # a missing or damaged file is made again
            return load_entry(name, file), False
        pixels, exif = read_pixels(path), read_exif(path)
        if file_digest(path) != content:
            return "changed while it was being read", True
        picture = read_grey(pixels, working_pixels(settings, pixels.shape))
        if mask:  # COLMAP's masks are in the photo's stored frame
            picture = masked(picture, upright(read_pixels(mask), exif.orientation), str(mask))
    except AnyviewError as error:
        return str(error).removeprefix(f"{path}: "), True
    photo = LazyFeatures(picture, describer, settings.options.features)
    shipped = get_describer(SHIPPED, describer.device)  # the vocabulary's, whichever model matches
    retrieved = (
        photo if shipped.fingerprint == describer.fingerprint else LazyFeatures(photo.picture, shipped)
    )
    summary = vlad(retrieved.strongest(settings.max_keypoints).descriptors.cpu().numpy())
    save_photo(file, photo, settings.max_keypoints, read_preview(pixels, _PREVIEW_SIDE).pixels, exif, summary)
    return load_entry(name, file), True


_recent_photo = lru_cache(maxsize=8)(load_photo)


@lru_cache(maxsize=8)
def _recent_pixels(file: Path, describer: Describer) -> LazyFeatures:
    return LazyFeatures(load_picture(file), describer)


def match_photos(settings: Settings, pairs: Sequence[tuple[ImageRecord, ImageRecord]]) -> list[Link]:
    _recent_pixels.cache_clear()
    return [_link(settings, *pair) for pair in pairs]


def _link(settings: Settings, one: ImageRecord, other: ImageRecord) -> Link:
    describer, limits, options = settings.describer(), (one.keypoints, other.keypoints), settings.options
    photo0, photo1 = _recent_photo(one.file, describer), _recent_photo(other.file, describer)
    pixels = min(photo0.picture.pixels.size, photo1.picture.pixels.size)
    options = replace(
        options, first_keypoints=max(options.first_keypoints, pixels // _PIXELS_PER_FIRST_KEYPOINT)
    )
    outcome = search(photo0, photo1, limits, options, settings.seed)
    hint = max((one.evidence.seeds for one in outcome.candidates if not one.mirrored), default=0)
    fit, failed = outcome.fit, Link(np.empty(0, MATCH_ROW), hint)
    if fit is None or outcome.mirrored:  # no camera sees a scene mirrored
        return failed
    keypoints = photo0.strongest(limits[0]), photo1.strongest(limits[1])
    if settings.is_wide:  # the fit holds in one part of the picture alone
        consistent = locally_consistent(match_nearest(*keypoints, options.tentative), options.tentative)
        fit = Fit("homography", np.eye(3), fit.inliers + consistent)
    pairs, cosines = keypoint_pairs(fit, photo0.picture, *keypoints, options.indices)
    result = full_size_result(outcome, photo0.picture, photo1.picture)
    if len(pairs) < MIN_MATCHES or result.model is None or result.matrix is None:
        return failed
    return Link(
        np.rec.fromarrays([*pairs.T, cosines.clip(0, 1)], dtype=MATCH_ROW), hint, result.model, result.matrix
    )


def align_patches(
    settings: Settings, reference: ImageRecord, guesses: Sequence[tuple[ImageRecord, Matches]]
) -> list[Matches]:
    """Where the reference's patches really lie in each other photo. Points are at full size."""
    _recent_photo.cache_clear()
    describer = settings.describer()
    options = replace(settings.options.refine, min_cornerness=_TRACK_CORNERNESS)
    view = _recent_pixels(reference.file, describer).view
    return [
        refine_full_size(matches, view, _recent_pixels(entry.file, describer).view, options)
        for entry, matches in guesses
    ]
