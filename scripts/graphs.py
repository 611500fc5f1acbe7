"""Write the ONNX graphs that ship in anyview/weights. They hold no weights, which are put in at run time.

python scripts/graphs.py
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from anyview.matching.network.model_files import model_file, read_weights
from anyview.matching.network.on_onnx import BLOCKS, ZERO_POINT, float_initialisers, quantised_initialisers
from anyview.weights import FOLDER, SHIPPED
from anyview.weights.patch_layout import ANGLES, RINGS

STRIDES = [(2, 2), (1, 1), (1, 2), (1, 1), (1, 1)]  # over rings and angles
OPSETS = [helper.make_opsetid("", 19), helper.make_opsetid("com.microsoft", 1)]
IR_VERSION = 9


class Builder:
    """Collects nodes. An input that is not a name becomes a constant."""

    def __init__(self, placeholders: dict[str, np.ndarray]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initialisers = [self._placeholder(name, array) for name, array in placeholders.items()]

    @staticmethod
    def _placeholder(name: str, like: np.ndarray) -> TensorProto:
        tensor = TensorProto(
            name=name, data_type=helper.np_dtype_to_tensor_dtype(like.dtype), dims=like.shape
        )
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="given-at-run-time")
        return tensor

    def _named(self, value: object) -> str:
        if isinstance(value, str):
            return value
        self.initialisers.append(
            numpy_helper.from_array(np.asarray(value), f"constant{len(self.initialisers)}")
        )
        return self.initialisers[-1].name

    def __call__(self, operator: str, *inputs: object, **attributes: object) -> str:
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, map(self._named, inputs), [output], **attributes))
        return output

    def wrapped(self, values: str, axis: int, before: int, after: int) -> str:
        """Close the circle of angles."""
        return self("Pad", values, [before, after], "", [axis], mode="wrap")

    def model(self, inputs: dict[str, tuple[int, list]], output_type: int, output_shape: list) -> bytes:
        output = helper.make_tensor_value_info(self.nodes[-1].output[0], output_type, output_shape)
        described = [helper.make_tensor_value_info(name, *rest) for name, rest in inputs.items()]
        graph = helper.make_graph(self.nodes, "anyview", described, [output], self.initialisers)
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION).SerializeToString()


def float_network(arrays: dict[str, np.ndarray]) -> bytes:
    """(N, 2, rings, angles) standardised patches -> (N, scales, 8, channels) of the three heads."""
    graph, values = Builder(float_initialisers(arrays)), "patches"
    for index, stride in enumerate(STRIDES):
        values = graph("Relu", values) if index else values
        values = graph(
            "Conv",
            graph.wrapped(values, 3, *_padding(index)),
            f"kernel{index}",
            f"bias{index}",
            strides=stride,
        )
    graph("Transpose", values, perm=(0, 2, 3, 1))
    shape = ["count", 2, "rings", ANGLES]
    return graph.model(
        {"patches": (TensorProto.FLOAT, shape)}, TensorProto.FLOAT, ["count", "scales", 8, None]
    )


def _padding(index: int) -> tuple[int, int]:
    """The angles that a block's kernel needs before the first one and after the last."""
    overlap = list(BLOCKS.values())[index][3] - STRIDES[index][1]
    return overlap // 2, overlap - overlap // 2


def quantised_network(arrays: dict[str, np.ndarray]) -> bytes:
    """(N, rings, 2 * angles) uint8, with the two channels in turn -> as for `float_network`.

    Rounding to uint8 with a zero point of 0 is the ReLU. The steps of all channels are in the kernels.
    """
    weights = quantised_initialisers(arrays)
    graph, one, last = Builder(weights), np.float32(1), len(STRIDES) - 1

    def convolved(values: str, index: int, stride: tuple[int, int]) -> str:
        kernel = f"kernel{index}", f"scales{index}", np.zeros(len(weights[f"bias{index}"]), np.int8)
        given, made = ((one, np.uint8(ZERO_POINT * is_signed)) for is_signed in (index == 0, index == last))
        inputs = values, *given, *kernel, *made, f"bias{index}"
        return graph("QLinearConv", *inputs, strides=stride, channels_last=1, domain="com.microsoft")

    # The first layer reads cells of four angles, and writes cells of two.
    cells = graph("Reshape", graph.wrapped("patches", 2, 2, 6), [0, RINGS, ANGLES // 4 + 1, 8])
    values = graph("Reshape", convolved(cells, 0, (2, 1)), [0, 0, ANGLES // 2, -1])
    for index in range(1, len(STRIDES)):
        values = convolved(graph.wrapped(values, 2, *_padding(index)), index, STRIDES[index])
    graph("Mul", graph("DequantizeLinear", values, one, np.uint8(ZERO_POINT)), "output_steps")
    shape = ["count", RINGS, 2 * ANGLES]
    return graph.model({"patches": (TensorProto.UINT8, shape)}, TensorProto.FLOAT, ["count", 2, 8, None])


def similarities() -> bytes:
    """(N, D) uint8 about 128, by (D, M) int8, times a scale, plus an offset -> (N, M) uint8."""
    graph, one = Builder({}), np.float32(1)
    graph("QLinearMatMul", "rows", "scale", np.uint8(128), "columns", one, np.int8(0), one, "offset")
    inputs = {
        "rows": (TensorProto.UINT8, ["N", "D"]),
        "columns": (TensorProto.INT8, ["D", "M"]),
        "scale": (TensorProto.FLOAT, []),
        "offset": (TensorProto.UINT8, []),
    }
    return graph.model(inputs, TensorProto.UINT8, ["N", "M"])


def graphs() -> dict[str, bytes]:
    arrays = read_weights(model_file(SHIPPED)).arrays
    return {
        "gift-polar-float.onnx": float_network(arrays),
        "gift-polar-8bit.onnx": quantised_network(arrays),
        "similarities.onnx": similarities(),
    }


if __name__ == "__main__":
    for name, content in graphs().items():
        (FOLDER / name).write_bytes(content)
