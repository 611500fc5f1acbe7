"""The baseline to beat: the same landmarks, with ridge regression."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from anyview.action.data.clips import Clip, label_matrix
from anyview.action.data.stored import ClipCache
from anyview.action.people.options import STRICT_PERSON_THRESHOLD
from anyview.action.people.sightings import has_pose
from anyview.action.tracks.cache import ClipTracker
from anyview.action.tracks.files import replayed
from anyview.action.tracks.results import Tracks
from anyview.action.tracks.samples import landmarks_of, main_track
from anyview.nn.action.landmarks import joints_in_place

_FRAMES, _PENALTY = 12, 0.3


def tracks_of(path: Path, cache: Path) -> Tracks:
    sightings = ClipTracker(25.0, ClipCache(cache), STRICT_PERSON_THRESHOLD).sightings(Clip(path, ()))
    return Tracks(replayed(sightings, 0))


def landmarks(track: np.ndarray) -> np.ndarray:
    joints = joints_in_place(torch.from_numpy(landmarks_of(track))[None], _FRAMES)[0].numpy()
    joints -= joints.mean((0, 1))
    return joints.ravel() / joints.std()


class Baseline:
    def __init__(self, clips: Sequence[Clip], cache: Path, person_threshold: float) -> None:
        self.tracker = ClipTracker(25.0, ClipCache(cache), person_threshold)
        self.labels = sorted({c.labels[0] for c in clips})
        clips = [clip for clip in clips if has_pose(main_track(self.tracker.sightings(clip))).any()]
        rows = np.array([landmarks(self.tracker.actor(clip)) for clip in clips])
        truth = label_matrix(clips, self.labels).astype(float)
        self.middle, self.shares = rows.mean(0), truth.mean(0)
        rows -= self.middle
        gram = rows @ rows.T
        penalty = _PENALTY * gram.diagonal().mean() * np.eye(len(rows))
        self.weights = rows.T @ np.linalg.solve(gram + penalty, truth - self.shares)

    def score(self, track: np.ndarray) -> np.ndarray:
        if not has_pose(track).any():
            return np.zeros(len(self.labels))
        return (landmarks(track) - self.middle) @ self.weights + self.shares

    def scores(self, clips: Sequence[Clip]) -> np.ndarray:
        """(clips, classes); all 0 where nobody is found."""
        return np.array([self.score(main_track(self.tracker.sightings(clip))) for clip in clips])
