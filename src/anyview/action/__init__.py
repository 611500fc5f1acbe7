"""Recognising actions, from cameras that were not in training: data -> people -> models -> train.

In: clips. Out: models, labels and timelines. May import `runs`, `nn` and `media`, and no photo job.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from anyview.action.models.model import ActionModel, load_model
    from anyview.action.prediction import Prediction, predict
    from anyview.action.timelines import Segment

__all__ = ["ActionModel", "Prediction", "Segment", "load_model", "predict"]
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    [],
    {
        "models.model": ["ActionModel", "load_model"],
        "prediction": ["Prediction", "predict"],
        "timelines": ["Segment"],
    },
)
