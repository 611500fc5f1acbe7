"""A correspondence for every pixel: the public call."""

import numpy as np
import torch

from anyview.devices import full_precision_inference
from anyview.matching.dense.anchors import find_anchors
from anyview.matching.dense.flow import confidence, field, pixel_grid
from anyview.matching.dense.options import DenseOptions
from anyview.matching.dense.result import DenseResult
from anyview.matching.features.describer import ModelSource, get_describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matcher import checked_seed
from anyview.matching.options import WORKING_PIXELS
from anyview.media.images import ImageSource, read_grey
from anyview.weights import SHIPPED, SHIPPED_DENSE


@full_precision_inference()
def dense(
    image0: ImageSource,
    image1: ImageSource,
    *,
    model: ModelSource | None = None,
    device: str | torch.device | None = None,
    seed: int = 0,
) -> DenseResult:
    """Where every pixel of picture 0 lies in picture 1, across any rotation and strong zoom.

    By default gift-polar describes the keypoints and gift-dense a regular grid. A given `model` does both.
    """
    seed, options = checked_seed(seed), DenseOptions()
    sparse, on_grid = (get_describer(model or name, device) for name in (SHIPPED, SHIPPED_DENSE))
    photo0, photo1 = (LazyFeatures(read_grey(image, WORKING_PIXELS), sparse) for image in (image0, image1))
    anchors = find_anchors(photo0, photo1, on_grid, seed, options)
    if not len(anchors):
        return DenseResult(np.zeros((1, 1, 3), np.float32), photo0.picture.size, False)
    photo0, photo1 = photo0.light(), photo1.light()
    pictures = photo0.picture, photo1.picture
    forward, backward = (
        field(anchors, *pictures, options),
        field(anchors.swapped(), pictures[1], pictures[0], options),
    )
    trust = confidence(forward, backward, float(np.median(anchors.zooms)), pictures, options)
    flow = pictures[1].full_size(forward.places) - pictures[0].full_size(pixel_grid(trust.shape))
    return DenseResult(np.dstack([flow, trust]), photo0.picture.size, True)
