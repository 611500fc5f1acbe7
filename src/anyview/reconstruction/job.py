"""What every stage of mapping works with."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from anyview.progress import Listener
from anyview.reconstruction.options import MappingOptions
from anyview.reconstruction.pixel_frames import colmap_keypoints
from anyview.viewgraph.executors import Workers
from anyview.viewgraph.graph import ViewGraph
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.tasks import working_pixels


@dataclass
class Job:
    graph: ViewGraph
    options: MappingOptions
    workers: Workers
    scratch: Path
    listener: Listener | None

    def __post_init__(self) -> None:
        entries = self.entries
        self.keypoints = lru_cache(maxsize=512)(lambda photo: colmap_keypoints(entries[photo]).astype(float))

    @property
    def entries(self) -> list[ImageRecord]:
        return self.graph.entries

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @property
    def seed(self) -> int:
        return self.graph.settings.seed % 2**31

    @cached_property
    def pixel(self) -> np.ndarray:
        """For each photo, a working pixel in full-size ones."""
        ratios = [np.prod(one.size) / working_pixels(self.graph.settings, one.size) for one in self.entries]
        return np.sqrt(np.maximum(ratios, 1))
