"""PCK of several descriptors on one set of keypoints: SIFT's, so that RootSIFT has its own angles."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import torch

import anyview
from anyview.media.images import read_grey
from anyview.media.sequences import KnownPair
from anyview.training.evaluation import changed_view, in_overlap, pck, transfer

KEYPOINTS = 1024
# A grey picture, points and scales -> descriptors by name.
Describe = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], dict[str, torch.Tensor]]


class View(NamedTuple):
    points: np.ndarray
    descriptors: dict[str, np.ndarray]


@torch.no_grad()
def view(grey: np.ndarray, opaque: np.ndarray | None, describe: Describe) -> View:
    eight_bit, sift = np.clip(grey * 255, 0, 255).astype(np.uint8), cv2.SIFT_create(0, 3, 0.01, 10, 1.6, True)
    mask = None if opaque is None else (opaque > 0.5).astype(np.uint8)
    # A place with two strong angles counts once among the strongest, and keeps both its descriptors.
    found = sorted(sift.detect(eight_bit, mask), key=lambda point: -point.response)
    places = set(list(dict.fromkeys(point.pt for point in found))[:KEYPOINTS])
    keypoints, histograms = sift.compute(eight_bit, [point for point in found if point.pt in places])
    points, scales = anyview.from_opencv(keypoints)
    ours = describe(*(torch.from_numpy(array)[None] for array in (grey[None].copy(), points, scales)))
    root = np.sqrt(histograms / (histograms.sum(1, keepdims=True) + 1e-9))
    return View(points, {"RootSIFT": root, **{name: values[0].numpy() for name, values in ours.items()}})


class Scorer:
    def __init__(self, describe: Describe) -> None:
        self.describe, self.first_views = describe, {}

    def __call__(self, pair: KnownPair, degrees: float, zoom: float) -> dict[str, float]:
        """PCK at 5 px, once the second picture is rotated and shrunk."""
        if pair.image0 not in self.first_views:
            self.first_views[pair.image0] = view(read_grey(pair.image0, 10**7).pixels, None, self.describe)
        picture = read_grey(pair.image1, 10**7)
        changed, change = changed_view(picture.pixels, degrees, zoom)
        view0, view1 = self.first_views[pair.image0], view(changed[..., 0], changed[..., 1], self.describe)
        seen = in_overlap(view0.points, pair.homography, picture.size)
        truth = transfer(change @ pair.homography, view0.points[seen])
        return {
            name: pck(truth, descriptors[seen], view1.points, view1.descriptors[name])[-1]
            for name, descriptors in view0.descriptors.items()
        }
