"""Matches on their way through the pipeline, in working pixels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree


@dataclass(frozen=True)
class Matches:
    points0: np.ndarray  # (N, 2)
    points1: np.ndarray  # (N, 2)
    maps: np.ndarray  # (N, 2, 2): takes a small step about point 0 to the step about point 1
    scales: np.ndarray  # (N,) the size of the detail that was matched, in image 0
    scores: np.ndarray  # (N,) higher is surer

    def __len__(self) -> int:
        return len(self.points0)

    def __getitem__(self, index: np.ndarray | slice) -> "Matches":
        if isinstance(index, slice):
            return Matches(*(column[index] for column in self._columns))
        rows = np.flatnonzero(index) if index.dtype == bool else index
        return Matches(*(column.take(rows, axis=0) for column in self._columns))  # far quicker than `[rows]`

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.points0, self.points1, self.maps, self.scales, self.scores

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(*(np.concatenate(pair) for pair in zip(self._columns, other._columns, strict=True)))

    @classmethod
    def none(cls) -> "Matches":
        return cls(*(np.empty((0, *shape), np.float32) for shape in [(2,), (2,), (2, 2), (), ()]))

    @property
    def zooms(self) -> np.ndarray:
        maps = self.maps
        return np.sqrt(np.abs(maps[:, 0, 0] * maps[:, 1, 1] - maps[:, 0, 1] * maps[:, 1, 0]))

    @property
    def rotations(self) -> np.ndarray:
        """Radians, anticlockwise on screen: the rotation nearest to each map."""
        maps = self.maps
        return np.arctan2(maps[:, 0, 1] - maps[:, 1, 0], maps[:, 0, 0] + maps[:, 1, 1])

    def places(self, zoom: float | np.floating = 1.0) -> np.ndarray:
        """(N, 4): both points at image 0's scale. Matches near here are near in both images."""
        return np.hstack([self.points0, self.points1 / zoom])

    def predict(self, points0: np.ndarray) -> np.ndarray:
        """Where each match's map puts its own one of (N, 2) points."""
        return self.points1 + np.einsum("nij,nj->ni", self.maps, points0 - self.points0)

    def swapped(self) -> "Matches":
        return Matches(
            self.points1, self.points0, np.linalg.inv(self.maps), self.scales * self.zooms, self.scores
        )

    def distinct(self, radius: float) -> "Matches":
        """Best first, without those that lie within `radius` of a better one in either image."""
        ranked = self[np.argsort(-self.scores, kind="stable")]
        keep = np.ones(len(ranked), bool)
        for points in (ranked.points0, ranked.points1):
            keep[KDTree(points, balanced_tree=False).query_pairs(radius, output_type="ndarray")[:, 1]] = False
        return ranked[keep]
