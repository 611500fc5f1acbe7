"""The frozen extractor's group features, computed once and kept, on which a head trains."""

from collections.abc import MutableMapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from anyview.nn.descriptors.dense import DenseGIFT
from anyview.training.data.homographies import ViewSets


class GroupFeatures(NamedTuple):
    """The same N points in several views."""

    features: Tensor  # (views, N, 32, scales, rotations)
    points: Tensor  # (views, N, 2)


class FeatureBank:
    """Holds the first `size` sets of views. Each goes through the extractor when a batch first needs it."""

    def __init__(self, network: DenseGIFT, sets: ViewSets, size: int) -> None:
        self.network, self.sets, self.size = network, sets, size
        self.kept: MutableMapping[int, GroupFeatures] = {}

    @torch.no_grad()
    def __getitem__(self, number: int) -> GroupFeatures:
        if number not in self.kept:
            images, points = self.sets[number]
            device = next(self.network.parameters()).device
            features = [
                self.network.group_features(image.to(device), own[None].to(device))
                for image, own in zip(images, points, strict=True)
            ]
            self.kept[number] = GroupFeatures(torch.cat(features).to("cpu", torch.float16), points)
        return self.kept[number]

    def batch(self, size: int, rng: np.random.Generator) -> GroupFeatures:
        """Draw `size` points in two views of one set."""
        features, points = self[int(rng.integers(self.size))]
        views = torch.from_numpy(rng.choice(len(points), (2, 1), replace=False))
        chosen = torch.from_numpy(rng.permutation(points.shape[1])[:size])
        return GroupFeatures(features[views, chosen], points[views, chosen])
