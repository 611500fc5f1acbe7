"""The public call for dense matching."""

import numpy as np

from anyview.devices import Device
from anyview.matching.dense.anchors import find_anchors
from anyview.matching.dense.confidence import estimate_confidence
from anyview.matching.dense.flow import estimate_field, pixel_grid
from anyview.matching.dense.options import DenseOptions
from anyview.matching.dense.result import DenseResult
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matcher import checked_seed
from anyview.matching.network.describer import ModelSource, get_describer
from anyview.matching.options import WORKING_PIXELS
from anyview.media.images import ImageSource, read_grey
from anyview.weights import SHIPPED, SHIPPED_DENSE


def dense(
    image0: ImageSource,
    image1: ImageSource,
    *,
    model: ModelSource | None = None,
    device: Device | None = None,
    seed: int = 0,
) -> DenseResult:
    """Find where every pixel of image 0 lies in image 1, across any rotation, a mirror and strong zoom.

    Matches of keypoints and of a regular grid are propagated over the overlap, interpolated, and corrected
    by DIS optical flow. The scene may have depth, or bend.

    Args:
        image0: A path, PIL image, array or tensor.
        image1: The same for the second image.
        model: A shipped model's name, a file from `anyview train`, or a module, which describes both the
            keypoints and the grid. By default "gift-polar" describes the keypoints and "gift-1" the grid.
        device: "cpu", "cuda" or "cuda:N". By default a GPU, when there is one.
        seed: The seed of the robust fit that tells whether the images overlap.

    Returns:
        The flow and its confidence. Images that do not overlap give a result that is not `verified`.

    Raises:
        AnyviewError: An image cannot be read, or an argument is not valid.

    Examples:
        >>> result = anyview.dense("a.jpg", "b.jpg")
        >>> confident_flow = result.flow[result.confidence > 0.5]
    """
    seed, options = checked_seed(seed), DenseOptions()
    keypoint_describer = get_describer(model or SHIPPED, device)
    grid_describer = get_describer(model or SHIPPED_DENSE, device)
    grey0, grey1 = read_grey(image0, WORKING_PIXELS), read_grey(image1, WORKING_PIXELS)
    # The features are not kept in variables, so that their pyramids are freed before the flow is computed.
    anchors = find_anchors(
        LazyFeatures(grey0, keypoint_describer),
        LazyFeatures(grey1, keypoint_describer),
        grid_describer,
        seed,
        options,
    )
    if not len(anchors):
        return DenseResult(np.zeros((1, 1, 3), np.float32), grey0.size, verified=False)
    forward = estimate_field(anchors, grey0, grey1, options)
    backward = estimate_field(anchors.swapped(), grey1, grey0, options)
    zoom = float(np.median(anchors.zooms))
    confidence = estimate_confidence(forward, backward, zoom, grey0, grey1, options.confidence)
    flow = grey1.full_size(forward.positions) - grey0.full_size(pixel_grid(confidence.shape))
    return DenseResult(np.dstack([flow, confidence]), grey0.size, verified=True)
