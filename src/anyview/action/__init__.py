"""Recognising actions, from cameras that were not in training."""

from typing import TYPE_CHECKING

from anyview.lazy import lazy_attributes

if TYPE_CHECKING:
    from anyview.action.model import ActionModel, load_model
    from anyview.action.prediction import Prediction, Segment, predict

__all__ = ["ActionModel", "Prediction", "Segment", "load_model", "predict"]
__getattr__, __dir__ = lazy_attributes(
    __name__, {"model": ["ActionModel", "load_model"], "prediction": ["Prediction", "Segment", "predict"]}
)
