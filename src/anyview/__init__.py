"""Computer vision that keeps working when the camera moves."""

from typing import TYPE_CHECKING

from anyview.errors import AnyviewError
from anyview.lazy import lazy_attributes

if TYPE_CHECKING:
    from anyview.matching.features import Features, describe, extract
    from anyview.matching.matcher import match
    from anyview.matching.result import MatchResult
    from anyview.weights import load_model

__version__ = "0.1.0"
__all__ = ["AnyviewError", "Features", "MatchResult", "describe", "extract", "load_model", "match"]
__getattr__, __dir__ = lazy_attributes(
    __name__,
    {
        "matching.features": ["Features", "describe", "extract"],
        "matching.matcher": ["match"],
        "matching.result": ["MatchResult"],
        "weights": ["load_model"],
    },
    subpackages=["action", "nn"],
)
