"""Opening the shipped ONNX graphs, which scripts/graphs.py writes. They hold no weights."""

import os
from collections.abc import Mapping

import numpy as np

from anyview.weights import FOLDER

# ONNX Runtime's own builds send usage reports to its makers, unless this is set before they start.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_ERRORS_ONLY = 3  # ONNX Runtime's log level


class Graph:
    """An ONNX Runtime session without threads of its own, which threads and forked processes may share."""

    def __init__(self, name: str, weights: Mapping[str, np.ndarray]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        options.enable_mem_pattern = False  # which would remember a plan for every size of batch
        # The session reads these in place, and does not keep them alive.
        self._arrays = [np.ascontiguousarray(array) for array in weights.values()]
        self._values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in self._arrays]
        if weights:
            options.add_external_initializers(list(weights), self._values)
        content = (FOLDER / f"{name}.onnx").read_bytes()
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, inputs)
