"""Computer vision that keeps working when the camera moves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anyview.errors import AnyviewError

if TYPE_CHECKING:
    from anyview.matching.features import Features, describe, extract
    from anyview.matching.matcher import match
    from anyview.matching.result import MatchResult
    from anyview.weights import load_model

__version__ = "0.1.0"
__all__ = ["AnyviewError", "Features", "MatchResult", "describe", "extract", "load_model", "match"]

# Imported on first use, so that the command line can answer --help without torch.
_HOMES = {
    "Features": "matching.features",
    "describe": "matching.features",
    "extract": "matching.features",
    "match": "matching.matcher",
    "MatchResult": "matching.result",
    "load_model": "weights",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("anyview.nn")
    if name not in _HOMES:
        raise AttributeError(f"module 'anyview' has no attribute {name!r}")
    return getattr(import_module(f"anyview.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "nn", "__version__"]
