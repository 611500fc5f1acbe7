"""Recognising actions, from cameras that were not in training: data -> people -> tracks -> inputs -> models.

In: clips. Out: tracks, models, labels and timelines. May import `runs`, `nn` and `media`, and no photo job.
Like `anyview` itself, this file also offers the calls that `workflows` builds on the package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anyview.action.evaluation import Evaluation
    from anyview.action.live import Event, follow
    from anyview.action.models.export import export
    from anyview.action.models.model import ActionModel, load_model
    from anyview.action.prediction import Prediction
    from anyview.action.search import Moment, embed, find
    from anyview.action.timelines import Segment
    from anyview.action.tracks.results import Track, Tracks, load_tracks
    from anyview.workflows.actions.evaluating import evaluate
    from anyview.workflows.actions.predicting import predict
    from anyview.workflows.actions.tracking import track
    from anyview.workflows.actions.training import train

__all__ = [
    "ActionModel",
    "Evaluation",
    "Event",
    "Moment",
    "Prediction",
    "Segment",
    "Track",
    "Tracks",
    "embed",
    "evaluate",
    "export",
    "find",
    "follow",
    "load_model",
    "load_tracks",
    "predict",
    "track",
    "train",
]
# Each is imported on first use, so that following people needs no torch.
_HOMES = {
    "action.evaluation": ["Evaluation"],
    "action.live": ["Event", "follow"],
    "action.models.export": ["export"],
    "action.models.model": ["ActionModel", "load_model"],
    "action.prediction": ["Prediction"],
    "action.search": ["Moment", "embed", "find"],
    "action.timelines": ["Segment"],
    "action.tracks.results": ["Track", "Tracks", "load_tracks"],
    "workflows.actions.evaluating": ["evaluate"],
    "workflows.actions.predicting": ["predict"],
    "workflows.actions.tracking": ["track"],
    "workflows.actions.training": ["train"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"anyview.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
