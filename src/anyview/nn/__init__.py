"""Plain torch modules: no files, no OpenCV.

In and out: tensors. Imports nothing else of anyview.
"""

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
