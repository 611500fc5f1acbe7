"""The limits on an image's size, which are checked before anything is decoded."""

import numpy as np

from anyview.errors import AnyviewError

MAX_PIXELS = 300_000_000  # of a plane that is decoded or encoded at once
MAX_TILED_PIXELS = 20_000_000_000  # of a TIFF that is read or written a window at a time
MAX_SAMPLES = 8 * MAX_PIXELS  # of all the bands that are held at once
MAX_PLANES = 1_000_000  # in one file, or one set of files
LARGE_SAMPLES = 100_000_000  # past this, an image is not kept in memory


def check_size(name: object, width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if not width * height:
        raise AnyviewError(f"{name}: has no pixels")
    if width * height > limit:
        words = f"{limit // 10**9} gigapixels" if limit >= 10**9 else f"{limit // 10**6} megapixels"
        raise AnyviewError(f"{name}: {width}x{height} is past the limit of {words}")


def check_samples(name: object, count: int) -> None:
    if count > MAX_SAMPLES:
        raise AnyviewError(f"{name}: {count:,} samples are past the limit of {MAX_SAMPLES:,} in memory")


def check_planes(name: object, count: int) -> None:
    if count > MAX_PLANES:
        raise AnyviewError(f"{name}: declares {count:,} planes, which is past the limit of {MAX_PLANES:,}")


def check_type(name: object, dtype: np.dtype) -> None:
    if dtype.kind not in "biuf":
        raise AnyviewError(f"{name}: pixels must be real numbers, not {dtype}")
