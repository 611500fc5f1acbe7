"""Plain torch modules: no files, no OpenCV."""

from anyview.nn.camera_projection import CameraProjection
from anyview.nn.camera_ring import CameraRing
from anyview.nn.gift import GIFT
from anyview.nn.group import BilinearPool, GroupConv

__all__ = ["GIFT", "BilinearPool", "CameraProjection", "CameraRing", "GroupConv"]
