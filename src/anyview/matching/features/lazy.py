"""The one place that remembers: each stage's value for one image, computed when it is first asked for."""

import copy
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import cv2
import numpy as np

from anyview.matching.features.detect import add_finest, coarse_only, detect_coarse
from anyview.matching.features.values import Described, Keypoints, View
from anyview.matching.network.describer import Describer
from anyview.matching.network.model_files import Reader
from anyview.matching.options import FeatureOptions
from anyview.matching.sampling.pyramid import Pyramid
from anyview.media.images import GreyImage

T = TypeVar("T")
_DEFAULT_OPTIONS = FeatureOptions()


class _Cached(Generic[T]):
    """Before Python 3.12, `cached_property` has one lock for all instances: two images would take turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        return vars(instance).setdefault(self.compute.__name__, self.compute(instance))


class LazyFeatures:
    def __init__(
        self, image: GreyImage, describer: Describer, options: FeatureOptions = _DEFAULT_OPTIONS
    ) -> None:
        self.image, self.describer, self.options = image, describer, options
        self._strongest: Described | None = None

    def light(self) -> "LazyFeatures":
        """A copy for keeping: without the pyramid and feature maps, which are most of the memory."""
        light = copy.copy(self)
        for heavy in ("pyramid", "reader", "_memory"):
            vars(light).pop(heavy, None)
        return light

    def mirrored(self) -> "LazyFeatures":
        """The image flipped left to right. It needs describing again, but no second detection."""
        return self.remembered("mirrored", lambda: _Mirrored(self))

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gave when this key was first asked for."""
        memory = vars(self).setdefault("_memory", {})
        if key not in memory:
            memory[key] = compute()
        return memory[key]

    def restore(self, keypoints: Keypoints, strongest: Described, coarse: Keypoints | None = None) -> None:
        """Take stored keypoints and descriptors in place of computing them."""
        coarse = coarse_only(keypoints, self.options) if coarse is None else coarse
        vars(self).update(keypoints=keypoints, coarse_keypoints=coarse)
        self._strongest = strongest

    @_Cached
    def pyramid(self) -> Pyramid:
        return Pyramid(self.image.pixels)

    @_Cached
    def reader(self) -> Reader:
        return self.describer.reader(self.image.pixels, self.pyramid)

    @_Cached
    def coarse_keypoints(self) -> Keypoints:
        return detect_coarse(self.image, self.options)

    @property
    def _coarse_first(self) -> int:
        """How many coarse keypoints rank first, and so can be had without searching the finest octave."""
        affordable = self.image.pixels.size // self.options.pixels_per_first
        return min(self.options.first_keypoints, affordable, len(self.coarse_keypoints.points))

    @_Cached
    def keypoints(self) -> Keypoints:
        return add_finest(self.coarse_keypoints, self._coarse_first, self.image, self.options)

    @property
    def view(self) -> View:
        return View(self.image, self.pyramid, lambda fine: self.keypoints if fine else self.coarse_keypoints)

    def describe(self, points: np.ndarray, frames: np.ndarray) -> Described:
        """Any (N, 2) points, seen through (N, 2, 2) frames. Both are float32."""
        return Described(points, frames, *self.reader(points, frames))

    def strongest(self, count: int) -> Described:
        """The strongest keypoints, described. Asking for more later costs only the new ones."""
        have = 0 if self._strongest is None else len(self._strongest.points)
        keypoints = self.coarse_keypoints if count <= self._coarse_first else self.keypoints
        points, scales = keypoints.points[have:count], keypoints.scales[have:count]
        if self._strongest is None or len(points):
            more = self.describe(points, scales[:, None, None] * np.eye(2, dtype=np.float32))
            self._strongest = more if self._strongest is None else self._strongest + more
        return Described(*(column[:count] for column in self._strongest))


class _Mirrored(LazyFeatures):
    def __init__(self, original: LazyFeatures) -> None:
        pixels, opaque, size = original.image
        image = GreyImage(cv2.flip(pixels, 1), None if opaque is None else opaque[:, ::-1].copy(), size)
        super().__init__(image, original.describer, original.options)
        self._original = weakref.proxy(original)  # it remembers this one, and a cycle would hold both

    def _flipped(self, keypoints: Keypoints) -> Keypoints:
        return keypoints._replace(points=self.image.flipped(keypoints.points))

    @_Cached
    def pyramid(self) -> Pyramid:
        return self._original.pyramid.mirrored()

    @_Cached
    def coarse_keypoints(self) -> Keypoints:
        return self._flipped(self._original.coarse_keypoints)

    @_Cached
    def keypoints(self) -> Keypoints:
        return self._flipped(self._original.keypoints)
