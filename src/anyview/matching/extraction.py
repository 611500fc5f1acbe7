"""Keypoints and descriptors of one picture."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer, ModelSource, get_describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.options import DEFAULT_KEYPOINTS, WORKING_PIXELS
from anyview.media.images import ImageSource, read_grey
from anyview.weights import SHIPPED


class Features:
    """What `extract` returns. Pass it to `match` in place of a picture, to describe that picture once.

    It keeps a grey copy of the picture (8 MB at most), on which `match` refines its matches.
    """

    def __init__(self, photo: LazyFeatures, limit: int) -> None:
        self._described = photo.strongest(limit)
        self._photo, self._limit = photo.light(), limit

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Features pickled by the first release hold their scores in third place."""
        vars(self).update(state)
        photo = self._photo
        if not len(photo.keypoints.scores):
            vars(photo)["keypoints"] = photo.keypoints._replace(scores=photo.keypoints.contrasts)
            self._exact_descriptors = self._described.descriptors.cpu().numpy()

    def __len__(self) -> int:
        return len(self._described.points)

    def __repr__(self) -> str:
        return f"Features({len(self)} keypoints, image_size={self.image_size}, weights={self.weights!r})"

    @property
    def keypoints(self) -> np.ndarray:
        """(N, 2) float32 x, y at full size, the centre of the top-left pixel at (0, 0). Strongest first."""
        return self._photo.picture.full_size(self._photo.keypoints.points[: len(self)])

    @property
    def descriptors(self) -> np.ndarray:
        """(N, D) float32, unit length."""
        return self._exact_descriptors.copy()

    @cached_property
    @full_precision_inference()
    def _exact_descriptors(self) -> np.ndarray:
        """Matching makes do with 8-bit arithmetic; users get what `describe` and ONNX give."""
        return self._photo.describer.exactly(self._photo.picture.pixels, *self._described[:2])

    @property
    def scores(self) -> np.ndarray:
        """(N,) float32 strength of each keypoint."""
        return self._photo.keypoints.scores[: len(self)].copy()

    @property
    def scales(self) -> np.ndarray:
        """(N,) float32 blob scale (sigma) in pixels."""
        return self._photo.keypoints.scales[: len(self)] * self._photo.picture.mean_enlargement

    @property
    def image_size(self) -> tuple[int, int]:
        """(width, height), as a viewer shows the picture."""
        return self._photo.picture.size

    @property
    def weights(self) -> str:
        """A fingerprint of the weights that made the descriptors."""
        return self._photo.describer.fingerprint


def open_photo(source: ImageSource | Features, describer: Describer) -> LazyFeatures:
    if not isinstance(source, Features):
        return LazyFeatures(read_grey(source, WORKING_PIXELS), describer)
    if source.weights != describer.fingerprint:
        raise AnyviewError(
            f"features made by weights {source.weights} cannot be matched with weights "
            f"{describer.fingerprint}; use one model for both pictures"
        )
    if source._photo.describer.device != describer.device:
        return LazyFeatures(source._photo.picture, describer)
    return source._photo.light()  # what one match adds to it must not outlive that match


@full_precision_inference()
def extract(
    image: ImageSource,
    *,
    max_keypoints: int = DEFAULT_KEYPOINTS,
    model: ModelSource = SHIPPED,
    device: str | torch.device | None = None,
) -> Features:
    """Detect and describe the strongest keypoints of a path, PIL image, array or tensor."""
    if not isinstance(max_keypoints, Integral) or max_keypoints < 1:
        raise AnyviewError(f"max_keypoints must be a whole number of at least 1, not {max_keypoints!r}")
    return Features(open_photo(image, get_describer(model, device)), int(max_keypoints))


def _numbers(values: ArrayLike | torch.Tensor, name: str) -> np.ndarray:
    try:
        array = np.array(
            values.detach().cpu().tolist() if isinstance(values, torch.Tensor) else values, float
        )
    except (TypeError, ValueError) as error:
        raise AnyviewError(f"{name} must be an array of numbers") from error
    if not np.isfinite(array).all():
        raise AnyviewError(f"{name} must be finite")
    return array


def checked_points(points: ArrayLike | torch.Tensor, size: tuple[int, int]) -> np.ndarray:
    xy = _numbers(points, "points")
    if xy.size and (xy.ndim != 2 or xy.shape[1] != 2):
        raise AnyviewError(f"points must be (N, 2), not {xy.shape}")
    xy = xy.reshape(-1, 2)
    outside = ((xy < -1) | (xy > size)).any(1)
    if outside.any():
        raise AnyviewError(
            f"point {xy[outside][0].tolist()} lies outside the {size[0]}x{size[1]} picture; points are (x, y)"
        )
    return xy


@full_precision_inference()
def describe(
    image: ImageSource,
    points: ArrayLike | torch.Tensor,
    *,
    scales: ArrayLike | torch.Tensor | None = None,
    model: ModelSource = SHIPPED,
    device: str | torch.device | None = None,
) -> np.ndarray:
    """Descriptors (N, D), of unit length, at (N, 2) points x, y from any detector.

    `scales` (N,) are blob scales (sigma) in pixels: half of an OpenCV keypoint's size. With them the
    descriptors bear any zoom. Without them they pool over a range of scales, and compare only with
    others made without. The dense architectures always pool, and ignore `scales`.
    """
    describer = get_describer(model, device)
    picture, frames = open_photo(image, describer).picture, None
    xy = checked_points(points, picture.size)
    if scales is not None:
        given = _numbers(scales, "scales")
        if given.shape != (len(xy),) or (given <= 0).any():
            raise AnyviewError(f"scales must be {len(xy)} positive numbers, one for each point")
        frames = describer.tensor(given[:, None, None] / picture.mean_enlargement * np.eye(2))
    return describer.exactly(picture.pixels, describer.tensor(picture.working_size(xy)), frames)
