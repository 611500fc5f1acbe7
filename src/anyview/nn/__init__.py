"""Plain torch modules: no files, no OpenCV.

In and out: tensors. It needs the torch extra, and of anyview imports only `weights` and `errors`.
"""

# ruff: noqa: E402
from anyview.errors import require

require("torch", "torch")

from anyview.nn.action.camera_projection import CameraProjection
from anyview.nn.action.camera_ring import CameraRing
from anyview.nn.descriptors.build import build_descriptor
from anyview.nn.descriptors.gift import GIFT
from anyview.nn.descriptors.kornia import KorniaDescriptor
from anyview.nn.group import BilinearPool, GroupConv

__all__ = [
    "GIFT",
    "BilinearPool",
    "CameraProjection",
    "CameraRing",
    "GroupConv",
    "KorniaDescriptor",
    "build_descriptor",
]
