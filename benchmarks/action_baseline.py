"""The baseline to beat: the same landmarks, with ridge regression."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anyview.action.data.clips import Clip, label_matrix
from anyview.action.data.stored import ClipCache
from anyview.action.tracks.cache import ClipTracker
from anyview.action.tracks.samples import main_track, sampled_poses

_FRAMES, _PENALTY = 12, 0.3


def landmarks(track: np.ndarray) -> np.ndarray:
    joints = sampled_poses(track, _FRAMES)
    joints -= joints.mean((0, 1))
    return joints.ravel() / joints.std()


class Baseline:
    def __init__(self, clips: Sequence[Clip], cache: Path, person_threshold: float) -> None:
        self.tracker = ClipTracker(25.0, ClipCache(cache), person_threshold)
        self.labels = sorted({c.labels[0] for c in clips})
        clips = [clip for clip in clips if len(self.tracker.sightings(clip))]
        rows = np.array([landmarks(self.tracker.actor(clip)) for clip in clips])
        truth = label_matrix(clips, self.labels).astype(float)
        self.middle, self.shares = rows.mean(0), truth.mean(0)
        rows -= self.middle
        gram = rows @ rows.T
        penalty = _PENALTY * gram.diagonal().mean() * np.eye(len(rows))
        self.weights = rows.T @ np.linalg.solve(gram + penalty, truth - self.shares)

    def score(self, track: np.ndarray) -> np.ndarray:
        if not len(track):
            return np.zeros(len(self.labels))
        return (landmarks(track) - self.middle) @ self.weights + self.shares

    def scores(self, clips: Sequence[Clip]) -> np.ndarray:
        """(clips, classes); all 0 where nobody is found."""
        return np.array([self.score(main_track(self.tracker.sightings(clip))) for clip in clips])
