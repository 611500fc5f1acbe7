"""Search by example on IXMAS, beside plain joints with dynamic time warping (DTW).

    python benchmarks/action_search.py DATA WORK

Each clip in turn is the example, and the clips of other actors from other cameras are searched. A search is
right if its best match has the example's action. WORK keeps the tracks between runs.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from action_baseline import tracks_of
from scipy.spatial.distance import cdist

from anyview import action
from anyview.action import search
from anyview.action.data.clip_list import read_clip_list
from anyview.action.options import FIND_THRESHOLD
from anyview.action.tracks.samples import landmarks_of, main_track
from anyview.nn.action.landmarks import joints_in_place

FRAMES = 24


def plain_joints(tracks: action.Tracks, is_facing: bool) -> np.ndarray:
    """(FRAMES, 57) joints of unit size. `is_facing` first turns the shoulders to face the camera."""
    landmarks = torch.from_numpy(landmarks_of(main_track(tracks._sightings)))
    joints = joints_in_place(landmarks[None], FRAMES)[0].numpy()
    joints -= joints.mean((0, 1))
    if is_facing:
        ground = joints[..., 0] + 1j * joints[..., 2]
        ground *= np.exp(-1j * np.angle((ground[:, 3] - ground[:, 4]).mean()))
        joints[..., 0], joints[..., 2] = ground.real, ground.imag
    return joints.reshape(FRAMES, -1) / joints.std()


def dtw_distances(clips: np.ndarray) -> np.ndarray:
    """The cost of the best alignment of each pair of the clips (N, FRAMES, D)."""
    costs = np.full((FRAMES + 1, FRAMES + 1, len(clips), len(clips)), np.inf, np.float32)
    costs[0, 0] = 0
    for i, j in np.ndindex(FRAMES, FRAMES):
        before = np.minimum(np.minimum(costs[i, j], costs[i + 1, j]), costs[i, j + 1])
        costs[i + 1, j + 1] = before + cdist(clips[:, i], clips[:, j])
    return costs[-1, -1]


def remember_embeddings() -> None:
    """Every search embeds much the same windows, so do each once."""
    embed, known = search.embedding_of, {}

    def remembered(track: np.ndarray) -> np.ndarray:
        if (key := hash(track["pixels"].tobytes())) not in known:
            known[key] = embed(track)
        return known[key]

    search.embedding_of = remembered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    clips = read_clip_list(args.data / "ixmas/all.csv")
    tracks = [tracks_of(clip.path, args.work / "cache") for clip in clips]
    is_other = np.array([[a.subject != b.subject and a.camera != b.camera for b in clips] for a in clips])
    is_same_action = np.array([[a.labels == b.labels for b in clips] for a in clips])

    remember_embeddings()
    found = np.full(is_other.shape, -np.inf)
    for scores, example, columns in zip(found, tracks, map(np.flatnonzero, is_other), strict=True):
        for moment in reversed(action.find(example, [tracks[column] for column in columns])):
            scores[columns[moment.video]] = moment.score
    embeddings = np.array([action.embed(one) for one in tracks])
    methods = {"find": found, "embed, whole clips": embeddings @ embeddings.T}
    for name, is_facing in {"DTW": False, "DTW, turned to face the camera": True}.items():
        methods[name] = -dtw_distances(np.array([plain_joints(one, is_facing) for one in tracks]))
    for name, scores in methods.items():
        scores = np.where(is_other, scores, -np.inf)
        is_right = is_same_action[np.arange(len(clips)), scores.argmax(1)] & np.isfinite(scores.max(1))
        print(f"{name}: {is_right.mean():.1%} of {len(clips)} searches")
    own, other = (np.isfinite(found[is_other & side]).mean() for side in (is_same_action, ~is_same_action))
    print(f"At {FIND_THRESHOLD}, find gives {own:.0%} of that action's clips, and {other:.0%} of the others")


if __name__ == "__main__":
    main()
