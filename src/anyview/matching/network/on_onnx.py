"""The ONNX Runtime back end: gift-polar on a CPU, in float32 or several times faster in 8 bits."""

import hashlib
from typing import NamedTuple

import cv2
import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.network.graphs import Graph
from anyview.matching.network.model_files import Reader, Weights
from anyview.matching.sampling.logpolar import log_polar_patches
from anyview.matching.sampling.pyramid import Pyramid
from anyview.threads import chunks, in_parallel
from anyview.weights.patch_layout import HEAD_CHANNELS, PATCH_VARIANCE_FLOOR, RING_VARIANCE_FLOOR

# Each block's name, and the shape of its convolution: outputs, inputs, rings and angles.
BLOCKS = {
    "trunk.0": (24, 2, 4, 4),
    "trunk.1": (32, 24, 3, 3),
    "trunk.2": (64, 32, 3, 3),
    "trunk.3": (96, 64, 2, 3),
    "heads": (sum(HEAD_CHANNELS), 96, 1, 3),
}
ZERO_POINT = 128  # of the input and the output in 8 bits. Between them, a ReLU leaves nothing below 0
_BATCH_NORM_ARRAYS = ("weight", "bias", "running_mean", "running_var")
_BATCH_NORM_EPSILON = 1e-5
_LEVELS_PER_STD = 32  # of a standardised patch: 4 standard deviations either way
_ACTIVATION_STDS = 7.0  # standard deviations above an activation's mean, which 8 bits must span
_WEIGHT_LEVELS = 63  # without VNNI, AVX2 adds pairs of products in 16 bits, which 127 would overflow
_CHUNK = 256  # patches a pass: the activations stay in a core's cache


class _Layer(NamedTuple):
    """A convolution with its batch norm folded in."""

    kernel: np.ndarray
    bias: np.ndarray
    output_mean: np.ndarray  # of each channel, as batch norm sets it
    output_std: np.ndarray


def _layers(arrays: dict[str, np.ndarray]) -> list[_Layer]:
    layers = []
    for block in BLOCKS:
        std, mean, seen_mean, seen_variance = (arrays[f"{block}.1.{name}"] for name in _BATCH_NORM_ARRAYS)
        gain = std / np.sqrt(seen_variance + _BATCH_NORM_EPSILON)
        kernel = arrays[f"{block}.0.weight"] * gain[:, None, None, None]
        layers.append(_Layer(kernel, mean - gain * seen_mean, mean, np.abs(std)))
    return layers


def float_initialisers(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    for index, layer in enumerate(_layers(arrays)):
        found |= {f"kernel{index}": layer.kernel, f"bias{index}": layer.bias}
    return found


def _two_angles_at_once(layer: _Layer) -> _Layer:
    """The first layer, for an input with four angles in each cell and an output with two.

    Both are only other views of the same memory, and 8-bit kernels are slow on as few as two channels.
    """
    shifted = np.concatenate([np.pad(layer.kernel, [(0, 0)] * 3 + [(by, 4 - by)]) for by in (0, 2)])
    outputs, channels, rings, _ = shifted.shape
    kernel = shifted.reshape(outputs, channels, rings, 2, 4).transpose(0, 4, 1, 2, 3)
    return _Layer(kernel.reshape(outputs, -1, rings, 2), *(np.tile(values, 2) for values in layer[1:]))


def _rounded(kernel: np.ndarray) -> np.ndarray:
    """Round to int8, so that the errors on each input channel's taps sum to almost nothing.

    Neighbouring activations are alike, so such errors mostly cancel. This is the largest remainder method.
    """
    taps = kernel.reshape(*kernel.shape[:2], -1)
    floors = np.floor(taps)
    ranks = (floors - taps).argsort(2, kind="stable").argsort(2)
    rounded = floors + (ranks < np.rint((taps - floors).sum(2, keepdims=True)))
    return rounded.reshape(kernel.shape).astype(np.int8)


def quantised_initialisers(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The 8-bit graph's weights. Batch norm tells each channel's range, so no sample data is needed."""
    first, *others = _layers(arrays)
    layers, found = [_two_angles_at_once(first), *others], {}
    input_steps = np.full(layers[0].kernel.shape[1], 1 / _LEVELS_PER_STD, np.float32)
    for index, layer in enumerate(layers):
        is_last = layer is layers[-1]
        highest = (np.abs(layer.output_mean) if is_last else layer.output_mean) + (
            _ACTIVATION_STDS * layer.output_std
        )
        output_steps = np.maximum(highest, 1e-3) / (ZERO_POINT - 1 if is_last else 255)
        kernel = layer.kernel * input_steps[: layer.kernel.shape[1], None, None]
        # The bias must fit in 32 bits too, also in a channel whose kernel has died away.
        scales = np.maximum(
            np.abs(kernel).max((1, 2, 3)) / _WEIGHT_LEVELS, np.abs(layer.bias) / 2**24 + 1e-12
        )
        found[f"kernel{index}"] = _rounded(kernel / scales[:, None, None, None])
        found[f"bias{index}"] = np.rint(layer.bias / scales).astype(np.int32)
        found[f"scales{index}"] = scales / output_steps
        input_steps = output_steps
    return found | {"output_steps": np.tile(input_steps, (2, 8, 1))}  # tiled, as broadcasting is slow


def _standardise(patches: np.ndarray, std: float) -> tuple[np.ndarray, np.ndarray]:
    """The network's two channels, each (N * rings, angles): contrast set over the patch, and ring by ring."""
    count, rings, angles = patches.shape
    whole = patches.reshape(count, rings * angles)
    whole -= np.einsum("ij->i", whole)[:, None] / (rings * angles)
    whole *= (std / np.sqrt(np.vecdot(whole, whole) / (rings * angles) + PATCH_VARIANCE_FLOOR))[:, None]
    whole = whole.reshape(-1, angles)
    by_ring = whole - np.einsum("ij->i", whole)[:, None] / angles
    by_ring *= (std / np.sqrt(np.vecdot(by_ring, by_ring) / angles + RING_VARIANCE_FLOOR * std**2))[:, None]
    return whole, by_ring


def unit_length(values: np.ndarray) -> np.ndarray:
    """Each of the N items in float32, scaled so that its squares sum to 1."""
    flat = values.astype(np.float32, order="C").reshape(len(values), np.prod(values.shape[1:]))
    flat /= np.maximum(np.sqrt(np.vecdot(flat, flat)), 1e-12)[:, None]
    return flat.reshape(values.shape)


class OnnxNetwork:
    """gift-polar's convolutions in ONNX Runtime, and its standardisation and bilinear pooling in NumPy."""

    def __init__(self, weights: Weights, name: object, *, has_batch_norm: bool = True) -> None:
        """Without batch norm, nothing tells the ranges that 8 bits need, and all runs in float32."""
        shapes: dict[str, tuple[int, ...]] = {}
        for block, shape in BLOCKS.items():  # in the order of the torch module's `state_dict`
            shapes[f"{block}.0.weight"] = shape
            shapes |= {f"{block}.1.{array}": shape[:1] for array in _BATCH_NORM_ARRAYS}
            shapes[f"{block}.1.num_batches_tracked"] = ()
        if {key: array.shape for key, array in weights.arrays.items()} != shapes:
            raise AnyviewError(f"{name}: its weights do not fit {weights.architecture}")
        self._arrays = {
            key: weights.arrays[key].astype(np.float32 if shape else np.int64)
            for key, shape in shapes.items()
        }
        if not all(np.isfinite(array).all() for array in self._arrays.values()):
            raise AnyviewError(f"{name}: some of its weights are not finite")
        content = b"".join(array.tobytes() for array in self._arrays.values())
        self.fingerprint = hashlib.sha256(content).hexdigest()[:12]
        self._float: Graph | None = None
        self._quantised = (
            Graph("gift-polar-8bit", quantised_initialisers(self._arrays)) if has_batch_norm else None
        )

    def reader(self, grey: np.ndarray, pyramid: Pyramid, *, exact: bool) -> Reader:
        def read(points: np.ndarray, frames: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            order = np.argsort(points[:, 1])  # so that a pass reads one band of the image, from the cache

            def encode(part: slice) -> tuple[np.ndarray, np.ndarray]:
                rows = order[part]
                patches = log_polar_patches(pyramid, points[rows], None if frames is None else frames[rows])
                return self.encode(patches, exact=exact)

            parts = chunks(len(points), _CHUNK)
            encoded = in_parallel(encode, parts)
            descriptors, groups = (np.empty((len(points), *one.shape[1:]), np.float32) for one in encoded[0])
            for part, values in zip(parts, encoded, strict=True):
                descriptors[order[part]], groups[order[part]] = values
            return descriptors, groups

        return read

    def encode(self, patches: np.ndarray, *, exact: bool) -> tuple[np.ndarray, np.ndarray]:
        """(N, rings, angles), which are overwritten -> descriptors (N, 128) and groups (N, 8, scales, 24)."""
        if not len(patches):
            descriptors, groups = self.encode(np.zeros((1, *patches.shape[1:]), np.float32), exact=exact)
            return descriptors[:0], groups[:0]
        if exact or self._quantised is None:
            self._float = self._float or Graph("gift-polar-float", float_initialisers(self._arrays))
            channels = np.stack([channel.reshape(patches.shape) for channel in _standardise(patches, 1)], 1)
            (heads,) = self._float(patches=channels)
        else:
            levels = [
                cv2.add(channel, (float(ZERO_POINT),), dtype=cv2.CV_8U)
                for channel in _standardise(patches, _LEVELS_PER_STD)
            ]
            (heads,) = self._quantised(patches=cv2.merge(levels).reshape(*patches.shape[:2], -1))
        # Bilinear pooling of the first two heads gives the descriptor. The third is the group feature.
        alpha_end, beta_end, _ = np.cumsum(HEAD_CHANNELS)
        cells = heads.reshape(len(heads), -1, heads.shape[3])
        pooled = cells[..., :alpha_end].mT @ cells[..., alpha_end:beta_end]
        return unit_length(pooled.reshape(len(heads), -1)), unit_length(heads[..., beta_end:].swapaxes(1, 2))
