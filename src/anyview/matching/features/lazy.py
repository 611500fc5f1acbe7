"""The one place that remembers: each stage's value for one picture, computed when it is first asked for."""

import copy
from functools import cached_property

import numpy as np

from anyview.matching.features.describer import Describer, describe_at
from anyview.matching.features.detect import add_finest, coarse_only, detect_coarse
from anyview.matching.features.values import Described, Keypoints, View
from anyview.matching.options import FeatureOptions
from anyview.media import GreyPicture
from anyview.nn.descriptors.protocol import Reader
from anyview.nn.sampling.pyramid import Pyramid


class LazyFeatures:
    options = FeatureOptions()  # for pickles that hold none

    def __init__(self, picture: GreyPicture, describer: Describer, options: FeatureOptions = options) -> None:
        self.picture, self.describer, self.options = picture, describer, options
        self._strongest: Described | None = None

    def light(self) -> "LazyFeatures":
        """A copy for keeping: without the pyramid and feature maps, which are most of the memory."""
        light = copy.copy(self)
        for heavy in ("pyramid", "reader"):
            vars(light).pop(heavy, None)
        return light

    def restore(self, keypoints: Keypoints, strongest: Described) -> None:
        self.keypoints, self._strongest = keypoints, strongest
        self.coarse_keypoints = coarse_only(keypoints, self.options)

    @cached_property
    def pyramid(self) -> Pyramid:
        return self.describer.pyramid(self.picture.pixels)

    @cached_property
    def reader(self) -> Reader:
        return self.describer.reader(self.picture.pixels, self.pyramid)

    @cached_property
    def coarse_keypoints(self) -> Keypoints:
        return detect_coarse(self.picture, self.options)

    @property
    def _coarse_first(self) -> int:
        affordable = self.picture.pixels.size // self.options.pixels_per_first
        return min(self.options.first_keypoints, affordable, len(self.coarse_keypoints.points))

    @cached_property
    def keypoints(self) -> Keypoints:
        return add_finest(self.coarse_keypoints, self._coarse_first, self.picture, self.options)

    @property
    def view(self) -> View:
        return View(
            self.picture, self.pyramid, lambda fine: self.keypoints if fine else self.coarse_keypoints
        )

    def strongest(self, count: int) -> Described:
        """The strongest keypoints, described. Asking for more later costs only the new ones."""
        have = 0 if self._strongest is None else len(self._strongest.points)
        keypoints = self.coarse_keypoints if count <= self._coarse_first else self.keypoints
        points, scales = keypoints.points[have:count], keypoints.scales[have:count]
        if self._strongest is None or len(points):
            where = map(self.describer.tensor, (points, scales[:, None, None] * np.eye(2)))
            more = describe_at(self.reader, *where)
            self._strongest = more if self._strongest is None else self._strongest + more
        return Described(*(column[:count] for column in self._strongest))
