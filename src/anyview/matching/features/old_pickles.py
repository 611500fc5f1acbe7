"""Earlier releases pickled `Features` class by class, so their pickles name modules that have since moved.

`Features` is always the first class that such a pickle names. Importing it registers the others.
"""

import sys
from types import ModuleType

from anyview.matching.features.describer import Describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described, Keypoints
from anyview.media.images import GreyImage
from anyview.nn.descriptors import dense, extractors, gift, heads
from anyview.nn.sampling import grid


def register_old_modules() -> None:
    old_modules: dict[str, dict[str, object]] = {
        "anyview.media.pictures": {"GreyPicture": GreyImage},
        "anyview.matching.photo": {"Photo": LazyFeatures, "Described": Described},
        "anyview.matching.describer": {"Describer": Describer},
        "anyview.matching.detect": {"Keypoints": Keypoints},
        "anyview.nn.dense": vars(dense),
        "anyview.nn.extractors": vars(extractors),
        "anyview.nn.gift": vars(gift),
        "anyview.nn.grid": vars(grid),
        "anyview.nn.heads": vars(heads),
    }
    for name, members in old_modules.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update((key, value) for key, value in members.items() if isinstance(value, type))
