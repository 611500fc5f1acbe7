"""Earlier releases pickled `Features` class by class, with torch's tensors and modules inside.

`Features` is always the first class that such a pickle names. Importing it registers the modules that have
since moved, and `Features.__setstate__` then converts what was read.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described, Keypoints
from anyview.matching.network.describer import Describer
from anyview.matching.network.modules import weights_of
from anyview.media.arrays import as_array
from anyview.media.images import GreyImage


class _PickledDescriber:
    """It was pickled by its arguments. The first release pickled a state, with batch norm folded in."""

    def __init__(self, trained: Any, device: object, folded_from: str | None = None) -> None:
        self.describer = Describer(weights_of(trained), str(device), "pickled features", folded_from)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from anyview.nn import GIFT

        network = GIFT()
        for old, new in zip(*([*one.trunk, one.heads] for one in (state["network"], network)), strict=True):
            new[0].weight, new[1].bias = old[0].weight, old[0].bias
            new[1].running_var -= new[1].eps
        _PickledDescriber.__init__(self, network, state["device"], state["fingerprint"])


_MOVED_CLASSES: dict[str, dict[str, type]] = {
    "anyview.media.pictures": {"GreyPicture": GreyImage},
    "anyview.matching.photo": {"Photo": LazyFeatures, "Described": Described},
    "anyview.matching.describer": {"Describer": _PickledDescriber},
    "anyview.matching.features.describer": {"Describer": _PickledDescriber},
    "anyview.matching.detect": {"Keypoints": Keypoints},
}
_MOVED_TORCH_MODULES = {
    "anyview.nn.grid": "anyview.nn.sampling.grid",
    **{
        f"anyview.nn.{name}": f"anyview.nn.descriptors.{name}"
        for name in ("dense", "extractors", "gift", "heads")
    },
}


class _MovedTorchModule(ModuleType):
    """It imports its successor, and so torch, only when a pickle asks for a class."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(_MOVED_TORCH_MODULES[self.__name__]), name)


def register_old_modules() -> None:
    for name, classes in _MOVED_CLASSES.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(classes)
    sys.modules.update({name: _MovedTorchModule(name) for name in _MOVED_TORCH_MODULES})


def converted_features(state: dict[str, Any]) -> LazyFeatures:
    """From the pickled attributes of `Features`."""
    old = vars(state["_photo"])
    features = LazyFeatures(old["picture"], old["describer"].describer)
    points, frames, descriptors, groups = map(as_array, state["_described"])
    described = Described(points, frames, descriptors, np.ascontiguousarray(groups.transpose(0, 3, 2, 1)))
    coarse = old.get("coarse_keypoints")
    keypoints = old.get("keypoints") or features.keypoints
    if not len(keypoints.scores):  # the first release held the scores in third place
        keypoints, coarse = keypoints._replace(scores=keypoints.contrasts), None
    features.restore(keypoints, described, coarse)
    return features
