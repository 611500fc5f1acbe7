"""A descriptor as one ONNX file, for any size of image and any number of points."""

from pathlib import Path

import torch
from torch import Tensor, nn

from anyview.errors import AnyviewError
from anyview.matching.network.model_files import model_file
from anyview.matching.network.modules import load_model
from anyview.nn.descriptors.protocol import Descriptor
from anyview.nn.onnx import onnx_graph
from anyview.output import output


class _OneImage(nn.Module):
    def __init__(self, network: Descriptor) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, points: Tensor, scales: Tensor | None = None) -> Tensor:
        return self.network.traceable(image, points, scales)


def export_onnx(model: str, path: Path) -> list[str]:
    """Returns the inputs' names: `image` (H, W), `points` (N, 2) and, for gift-polar, `scales` (N,)."""
    with output(None, [model_file(model)], job="export") as out:
        staged = out.named(path)
        return _write_graph(load_model(model), staged)


def _write_graph(network: Descriptor, path: Path) -> list[str]:
    if network.architecture == "subspace-pool":
        raise AnyviewError("subspace-pool cannot be exported: ONNX has no singular value decomposition")
    inputs = {"image": torch.zeros(3001, 4003), "points": torch.zeros(7, 2), "scales": torch.ones(7)}
    axes = {"image": {0: "height", 1: "width"}, "points": {0: "count"}, "scales": {0: "count"}}
    if network.grid:
        del inputs["scales"], axes["scales"]
    module = _OneImage(network).eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    graph = onnx_graph(module, inputs, axes, "descriptors")
    path.write_bytes(graph.SerializeToString())
    return list(inputs)
