"""A pose model as one ONNX file, for tracks of any length."""

import json
from pathlib import Path

import torch
from torch import Tensor, nn

from anyview.action.inputs.poses import PoseClassifier
from anyview.action.models.model import ActionModel, ModelSource, as_model, model_files, probabilities_of
from anyview.action.tracks.samples import MIN_FRAMES
from anyview.errors import AnyviewError, require
from anyview.nn.onnx import onnx_graph
from anyview.output import output

_FORMAT = "anyview-action-onnx"
_VERSION = 1


class _OneTrack(nn.Module):
    def __init__(self, model: ActionModel) -> None:
        super().__init__()
        self.network, self.card = model._network, model._card

    def forward(self, landmarks: Tensor) -> Tensor:
        return probabilities_of(self.network.scores(landmarks, self.card.mirror), self.card.multi_label)


def export(model: ModelSource, out: str | Path) -> None:
    """Write a pose model as ONNX, for programs that have neither torch nor anyview.

    The graph takes one person's `landmarks` (T, 33, 6), as in `Track.landmarks`, and gives `probabilities`
    (labels,). Its metadata holds `labels` as JSON, `threshold`, and `window` in seconds.

    Args:
        model: A model, or its folder.
        out: The file, whose name ends in .onnx.

    Raises:
        AnyviewError: The model reads pixels or files of joints, or the file cannot be written.

    Examples:
        >>> action.export("model", "model.onnx")
    """
    require("export", "onnx", "onnxscript")
    if Path(out).suffix.lower() != ".onnx":
        raise AnyviewError(f"{out}: an exported model's name must end in .onnx")
    loaded, is_folder = as_model(model, device="cpu"), not isinstance(model, ActionModel)
    if [type(network) for network in loaded._networks] != [PoseClassifier]:
        raise AnyviewError(
            f"{model if is_folder else 'the model'}: reads {loaded._networks[-1].description}; "
            "only a model that was trained on video with --input pose can be exported"
        )
    with output(None, model_files(model), job="export") as files:
        staged = files.named(Path(out))
        inputs = {"landmarks": torch.rand(23, 33, 6, device=loaded._network.device)}
        axes = {"landmarks": {0: torch.export.Dim("frames", min=MIN_FRAMES)}}
        graph = onnx_graph(_OneTrack(loaded).eval(), inputs, axes, "probabilities")
        notes = {
            "format": _FORMAT,
            "version": _VERSION,
            "labels": json.dumps(loaded.labels),
            "threshold": loaded.threshold,
            "window": loaded._card.clip_seconds,
        }
        for key, value in notes.items():
            graph.metadata_props.add(key=key, value=str(value))
        staged.write_bytes(graph.SerializeToString())
