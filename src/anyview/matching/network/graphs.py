"""Opening the shipped ONNX graphs, which scripts/graphs.py writes. They hold no weights."""

from collections.abc import Mapping

import numpy as np
import onnxruntime

from anyview.weights import FOLDER

_ERRORS_ONLY = 3  # ONNX Runtime's log level


class Graph:
    """A session on the calling thread, so any number of threads and forked processes may run it at once."""

    def __init__(self, name: str, weights: Mapping[str, np.ndarray]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        options.enable_cpu_mem_arena = False  # which would keep every result's memory for good
        # The session reads these in place, and does not keep them alive.
        self._arrays = [np.ascontiguousarray(array) for array in weights.values()]
        self._values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in self._arrays]
        if weights:
            options.add_external_initializers(list(weights), self._values)
        content = (FOLDER / f"{name}.onnx").read_bytes()
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, inputs)
