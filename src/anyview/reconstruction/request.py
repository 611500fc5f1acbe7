"""What the user asks of `collect` and `reconstruct`: checked, and turned into each stage's own terms."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.matching.matcher import checked_effort, checked_seed
from anyview.matching.network.describer import ModelSource
from anyview.matching.options import DEFAULT_KEYPOINTS, Effort
from anyview.output import digest, file_hash
from anyview.progress import Listener, metered
from anyview.reconstruction.options import DEFAULT_CONTROL_ACCURACY_M, MappingOptions
from anyview.reconstruction.record import Basis
from anyview.reconstruction.sfm.calibration import read_calibration
from anyview.reconstruction.sfm.cameras import parse_camera_model
from anyview.viewgraph.images import ImageFile
from anyview.viewgraph.pairs import selectors
from anyview.viewgraph.pairs.lists import read_pair_list

PathLike = str | os.PathLike[str]
_PAIR_METHODS = ("auto", "all", "retrieval", "sequential")


def checked_count(name: str, value: object, least: int = 1) -> int:
    """Return a whole number that the user gave, or raise `AnyviewError`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise AnyviewError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)  # NumPy's integers would hash differently


def checked_metres(name: str, value: object) -> float:
    """Return a length that the user gave, or raise `AnyviewError`."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise AnyviewError(f"{name} must be a number of metres above 0, not {value!r}")
    return float(value)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The keywords of `collect` and `reconstruct`."""

    pairs: PathLike = "auto"
    neighbours: int = 10
    effort: Effort = "auto"
    max_keypoints: int = DEFAULT_KEYPOINTS
    max_size: int | None = None
    masks: PathLike | None = None
    model: ModelSource | None = None
    device: str | None = None
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    progress: Listener | None = None
    camera_model: str | None = None
    intrinsics: PathLike | None = None
    single_camera: bool = False
    gcp: PathLike | None = None
    gps_accuracy: float | None = None
    gcp_accuracy: float | None = None
    undistort: bool = False
    reproducible: bool = False

    def __post_init__(self) -> None:
        for name in ("neighbours", "max_keypoints", "workers", "max_size"):
            value = getattr(self, name)
            if value is not None or name not in ("workers", "max_size"):
                object.__setattr__(self, name, checked_count(name, value))
        for name in ("gps_accuracy", "gcp_accuracy"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked_metres(name, value))
        object.__setattr__(self, "seed", checked_seed(self.seed))
        checked_effort(self.effort)
        if self.pairs not in _PAIR_METHODS and not Path(self.pairs).exists():
            raise AnyviewError(f"{self.pairs}: neither one of {', '.join(_PAIR_METHODS)} nor a list")

    def mapping_options(self, is_video: bool) -> MappingOptions:
        model = parse_camera_model(self.camera_model) if self.camera_model else None
        intrinsics = read_calibration(Path(self.intrinsics), model) if self.intrinsics else None
        model = intrinsics.model_name if intrinsics else model
        if self.undistort and model == "EQUIRECTANGULAR":
            raise AnyviewError("--undistort: no pinhole picture can hold an equirectangular photo")
        return MappingOptions(
            model,
            intrinsics,
            self.single_camera or is_video,
            self.reproducible,
            self.gps_accuracy,
            self.gcp_accuracy or DEFAULT_CONTROL_ACCURACY_M,
        )

    def pair_selector(
        self, names: Sequence[str], is_video: bool, with_models: bool
    ) -> selectors.PairSelector:
        if self.pairs == "all":
            return selectors.AllPairs()
        if self.pairs == "sequential":
            return selectors.Sequential(self.neighbours)
        if self.pairs == "retrieval":
            return selectors.Retrieval(self.neighbours)
        if self.pairs != "auto":
            return selectors.Listed(read_pair_list(Path(self.pairs), names))
        if is_video:
            return selectors.SequentialWithLoopClosure(self.neighbours)
        return selectors.Automatic(self.neighbours, with_models and self.effort != "thorough")

    def basis(self, images: Sequence[ImageFile], weights: str, is_video: bool) -> Basis:
        hashes = {}
        for image in metered(images, self.progress, "checking"):
            with suppress(AnyviewError):  # the view graph names what cannot be read
                hashes[image.name] = image.fingerprint()
        pairs = self.pairs if self.pairs in _PAIR_METHODS else file_hash(Path(self.pairs))
        cameras = (
            parse_camera_model(self.camera_model) if self.camera_model else None,
            file_hash(Path(self.intrinsics)) if self.intrinsics else None,
            bool(self.single_camera),
        )
        accuracies = self.gps_accuracy, self.gcp_accuracy
        return Basis(
            images=hashes,
            features=digest(weights, self.max_keypoints, self.max_size),
            matching=digest(pairs, self.neighbours, self.effort, self.seed, is_video),
            cameras=digest(cameras) if any(cameras) else None,
            control_points=file_hash(Path(self.gcp)) if self.gcp else None,
            is_reproducible=bool(self.reproducible),
            accuracies=digest(accuracies) if any(accuracies) else None,
        )
