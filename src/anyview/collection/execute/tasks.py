"""The work that is sent to workers. A task may run twice, or be killed, without harm."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from anyview.collection.cache.matches import MATCH_ROW
from anyview.collection.cache.photos import Entry, load_entry, load_photo, save_photo
from anyview.collection.pairs.retrieval import vlad
from anyview.collection.settings import MIN_MATCHES, Settings
from anyview.errors import AnyviewError
from anyview.matching.features.describer import get_describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.indices import keypoint_pairs
from anyview.matching.options import WORKING_PIXELS
from anyview.matching.search import search
from anyview.media import read_grey, read_picture, read_preview
from anyview.media.exif import read_exif
from anyview.weights import SHIPPED

_COLOUR_SIDE = 1024


def _content(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise AnyviewError(f"{path}: {error.strerror}") from error


def describe_photo(settings: Settings, name: str) -> tuple[Entry | str, bool]:
    """The photo's entry, or why it is left out; and whether that took any work."""
    path = settings.photos / name
    if not settings.photos.is_dir() or not settings.cache.is_dir():
        raise AnyviewError(f"{settings.photos}: every worker must see this folder, and {settings.cache}")
    describer = settings.describer()
    try:
        content = _content(path)
        key = settings.features_key(content)
        file = settings.cache / "features" / key[:2] / f"{key}.npz"
        with suppress(AnyviewError):  # a missing or damaged file is made again
            return load_entry(name, file), False
        pixels, exif = read_picture(path), read_exif(path)
        if _content(path) != content:
            return "changed while it was being read", True
    except AnyviewError as error:
        return str(error).removeprefix(f"{path}: "), True
    photo = LazyFeatures(read_grey(pixels, WORKING_PIXELS), describer, settings.options.features)
    shipped = get_describer(SHIPPED, describer.device)  # the vocabulary's, whichever model matches
    retrieved = (
        photo if shipped.fingerprint == describer.fingerprint else LazyFeatures(photo.picture, shipped)
    )
    summary = vlad(retrieved.strongest(settings.max_keypoints).descriptors.cpu().numpy())
    save_photo(file, photo, settings.max_keypoints, read_preview(pixels, _COLOUR_SIDE).pixels, exif, summary)
    return load_entry(name, file), True


_recent_photo = lru_cache(maxsize=6)(load_photo)


def match_photos(settings: Settings, one: Entry, others: Sequence[Entry]) -> list[bytes]:
    """For each of the others, its matches with `one` as MATCH_ROW; none when they do not overlap."""
    describer, results = settings.describer(), []
    for other in others:
        photo0, photo1 = _recent_photo(one.file, describer), _recent_photo(other.file, describer)
        limits = one.keypoints, other.keypoints
        fit, is_mirrored, *_ = search(photo0, photo1, limits, settings.options, settings.seed)
        rows = b""
        if fit is not None and not is_mirrored:  # no camera sees a scene mirrored
            keypoints = photo0.strongest(limits[0]), photo1.strongest(limits[1])
            pairs, cosines = keypoint_pairs(fit, photo0.picture, *keypoints, settings.options.indices)
            if len(pairs) >= MIN_MATCHES:
                rows = np.rec.fromarrays([*pairs.T, cosines.clip(0, 1)], dtype=MATCH_ROW).tobytes()
        results.append(rows)
    return results
