"""Plain torch modules: no files, no OpenCV."""

from anyview.nn.camera_projection import CameraProjection
from anyview.nn.camera_ring import CameraRing
from anyview.nn.descriptors import build_descriptor
from anyview.nn.gift import GIFT
from anyview.nn.group import BilinearPool, GroupConv
from anyview.nn.kornia import KorniaDescriptor

__all__ = [
    "GIFT",
    "BilinearPool",
    "CameraProjection",
    "CameraRing",
    "GroupConv",
    "KorniaDescriptor",
    "build_descriptor",
]
