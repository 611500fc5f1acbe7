"""Plain torch modules: no files, no OpenCV."""

from anyview.nn.gift import GIFT
from anyview.nn.group import BilinearPool, GroupConv

__all__ = ["GIFT", "BilinearPool", "GroupConv"]
