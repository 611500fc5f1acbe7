"""Computer vision that keeps working when the camera moves."""

from typing import TYPE_CHECKING

import lazy_loader

from anyview import forks  # noqa: F401  (it notes which process this is)
from anyview.errors import AnyviewError

if TYPE_CHECKING:
    from anyview.matching.dense.matcher import dense
    from anyview.matching.dense.result import DenseResult
    from anyview.matching.extraction import Features, describe, extract, load_features
    from anyview.matching.matcher import match
    from anyview.matching.network.modules import load_model
    from anyview.matching.opencv import from_opencv, to_opencv
    from anyview.matching.result import MatchResult
    from anyview.media.images import Image, Metadata, PixelSize, Quantity, Window, open_image, save_image
    from anyview.progress import Progress
    from anyview.reconstruction.result import Accuracy, Collection, DenseCloud, Location, Orthophoto
    from anyview.registration.alignment import Alignment, load_alignment
    from anyview.registration.pair import align
    from anyview.registration.sets.joined import Joined
    from anyview.workflows.collections import collect, locate, reconstruct
    from anyview.workflows.registration import mosaic, stack
    from anyview.workflows.surfaces import densify, orthophoto

__version__ = "0.2.0"
__all__ = [
    "Accuracy",
    "Alignment",
    "AnyviewError",
    "Collection",
    "DenseCloud",
    "DenseResult",
    "Features",
    "Image",
    "Joined",
    "Location",
    "MatchResult",
    "Metadata",
    "Orthophoto",
    "PixelSize",
    "Progress",
    "Quantity",
    "Window",
    "align",
    "collect",
    "dense",
    "densify",
    "describe",
    "extract",
    "from_opencv",
    "load_alignment",
    "load_features",
    "load_model",
    "locate",
    "match",
    "mosaic",
    "open_image",
    "orthophoto",
    "reconstruct",
    "save_image",
    "stack",
    "to_opencv",
]
# Imported on first use, so that the command line can answer --help without any of them.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    ["action", "nn"],
    {
        "media.images": ["Image", "Metadata", "PixelSize", "Quantity", "Window", "open_image", "save_image"],
        "progress": ["Progress"],
        "reconstruction.result": ["Accuracy", "Collection", "DenseCloud", "Location", "Orthophoto"],
        "matching.dense.matcher": ["dense"],
        "matching.dense.result": ["DenseResult"],
        "matching.extraction": ["Features", "describe", "extract", "load_features"],
        "matching.network.modules": ["load_model"],
        "matching.matcher": ["match"],
        "matching.opencv": ["from_opencv", "to_opencv"],
        "matching.result": ["MatchResult"],
        "registration.alignment": ["Alignment", "load_alignment"],
        "registration.sets.joined": ["Joined"],
        "registration.pair": ["align"],
        "workflows.collections": ["collect", "locate", "reconstruct"],
        "workflows.registration": ["mosaic", "stack"],
        "workflows.surfaces": ["densify", "orthophoto"],
    },
)
