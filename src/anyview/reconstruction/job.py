"""What every stage of mapping works with."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from anyview.progress import Listener
from anyview.reconstruction.options import MappingOptions
from anyview.reconstruction.pixel_frames import colmap_keypoints
from anyview.viewgraph.executors import Executor
from anyview.viewgraph.graph import ViewGraph
from anyview.viewgraph.store.features import ImageRecord

_RECENT_IMAGES = 512  # whose keypoints stay in memory


@dataclass
class Job:
    graph: ViewGraph
    image_folder: Path
    options: MappingOptions
    executor: Executor
    scratch: Path
    listener: Listener | None
    # For each kind of camera that has been met, since reading one may take the decoding of an image.
    prior_focal_lengths: dict[Hashable, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        images = self.images
        self.keypoints = lru_cache(_RECENT_IMAGES)(
            lambda index: colmap_keypoints(images[index]).astype(float)
        )

    @property
    def images(self) -> list[ImageRecord]:
        return self.graph.images

    @property
    def names(self) -> list[str]:
        return [image.name for image in self.images]

    @property
    def seed(self) -> int:
        return self.graph.settings.seed % 2**31

    @cached_property
    def pixel(self) -> np.ndarray:
        """For each image, the side of a working pixel in full-size ones."""
        working_pixels = self.graph.settings.working_pixels
        ratios = [np.prod(image.size) / working_pixels(image.size) for image in self.images]
        return np.sqrt(np.maximum(ratios, 1))
