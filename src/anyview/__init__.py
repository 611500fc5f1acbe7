"""Computer vision that keeps working when the camera moves."""

from typing import TYPE_CHECKING

from anyview.errors import AnyviewError
from anyview.lazy import lazy_attributes

if TYPE_CHECKING:
    from anyview.collection.progress import Progress
    from anyview.collection.result import Collection
    from anyview.collection.run import collect, reconstruct
    from anyview.matching.dense import dense
    from anyview.matching.dense_result import DenseResult
    from anyview.matching.features import Features, describe, extract
    from anyview.matching.matcher import match
    from anyview.matching.opencv import from_opencv, to_opencv
    from anyview.matching.result import MatchResult
    from anyview.weights import load_model

__version__ = "0.1.0"
__all__ = [
    "AnyviewError",
    "Collection",
    "DenseResult",
    "Features",
    "MatchResult",
    "Progress",
    "collect",
    "dense",
    "describe",
    "extract",
    "from_opencv",
    "load_model",
    "match",
    "reconstruct",
    "to_opencv",
]
__getattr__, __dir__ = lazy_attributes(
    __name__,
    {
        "collection.progress": ["Progress"],
        "collection.result": ["Collection"],
        "collection.run": ["collect", "reconstruct"],
        "matching.dense": ["dense"],
        "matching.dense_result": ["DenseResult"],
        "matching.opencv": ["from_opencv", "to_opencv"],
        "matching.features": ["Features", "describe", "extract"],
        "matching.matcher": ["match"],
        "matching.result": ["MatchResult"],
        "weights": ["load_model"],
    },
    subpackages=["action", "nn"],
)
