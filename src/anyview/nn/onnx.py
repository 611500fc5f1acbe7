"""A module as an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from onnx import ModelProto

_OPSET = 18  # the first whose Resize can antialias


def onnx_graph(
    module: nn.Module, inputs: dict[str, Tensor], axes: Mapping[str, object], output_name: str
) -> "ModelProto":
    """Trace the module on these inputs. `axes` names each input's axes of free length."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # about torchvision, which is not needed
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            kwargs=inputs,
            output_names=[output_name],
            dynamic_shapes=dict(axes),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return graph
