"""Real footage: falls, an empty room, things, one moment from four cameras, and actions that were not taught.

    python benchmarks/action_footage.py DATA WORK [--only falls nobody lab untaught]

DATA holds footage/, ixmas/, survey/ and pairs/. WORK keeps the tracks between runs.
"""

import argparse
import csv
import itertools
from pathlib import Path

import cv2
import numpy as np
import torch
from action_baseline import Baseline, landmarks
from action_runs import trained
from scipy.stats import mannwhitneyu

from anyview import action
from anyview.action.data.clip_list import read_clip_list
from anyview.action.data.clips import Clip
from anyview.action.data.stored import ClipCache
from anyview.action.evaluation import evaluate
from anyview.action.options import POSE_FRAMES, Options
from anyview.action.people.options import STRICT_PERSON_THRESHOLD
from anyview.action.people.sightings import track_people
from anyview.action.tracks.cache import ClipTracker
from anyview.action.tracks.samples import sampled_poses
from anyview.media.images import list_images
from anyview.media.video import stream_frames

MOMENT = 4  # sightings, at 10 a second


def falls(data: Path, cache: Path) -> None:
    with (data / "footage/falls/falls.csv").open() as file:
        clips = [
            Clip(
                data / "footage/falls" / row["path"],
                ("fall" if row["fall_start"] else "daily",),
                None,
                row["subject"],
            )
            for row in csv.DictReader(file)
        ]
    ours = linear = refused = 0
    for subject in sorted({clip.subject for clip in clips}):
        test, rest = ([clip for clip in clips if (clip.subject == subject) == side] for side in (True, False))
        result = evaluate(trained(rest, [], Options(), cache), test, 25.0, cache)
        is_right = result.probabilities.argmax(1) == result.truth.argmax(1)
        ours, refused = ours + is_right.sum(), refused + (is_right & ~result.is_taught).sum()
        linear += (
            Baseline(rest, cache, STRICT_PERSON_THRESHOLD).scores(test).argmax(1) == result.truth.argmax(1)
        ).sum()
    print(f"Falls: {ours} of {len(clips)} right, of which {refused} would be called unknown; linear {linear}")

    room, model = data / "footage/room.mp4", trained(clips, [], Options(), cache)
    timeline = action.predict(model, room).timeline
    print("Room:", "; ".join(f"{one.start:.1f}-{one.end:.1f} {one.label}" for one in timeline))
    baseline, alarms = Baseline(clips, cache, STRICT_PERSON_THRESHOLD), 0
    seen, length = baseline.tracker.sightings(Clip(room, ())), round(10 * model._card.clip_seconds)
    for track in (seen[seen["person"] == person] for person in np.unique(seen["person"])):
        starts = range(0, max(1, len(track) - length), length // 3)
        alarms += (np.diff([0, *(baseline.score(track[n : n + length]).argmax() for n in starts)]) > 0).sum()
    print(f"Falls in the room: {sum(one.label == 'fall' for one in timeline)}; linear {alarms}")


def nobody(data: Path, _: Path) -> None:
    """Two seconds of a pan across each photo of buildings, rooms, objects and landscape."""
    folders = data / "survey", data / "pairs/scenes", data / "pairs/indoor", data / "pairs/objects"
    videos = {"black": np.zeros((20, 480, 640, 3), np.uint8)}
    for paths in map(list_images, folders):
        for path in paths[:: len(paths) // 6][:6]:
            photo = cv2.resize(cv2.imread(str(path))[..., ::-1], (800, 560), interpolation=cv2.INTER_AREA)
            videos[path.name] = np.array([photo[40:520, 8 * n : 8 * n + 640] for n in range(20)])
    wrong = [
        name
        for name, frames in videos.items()
        if any(len(one.people) for one in track_people(stream_frames(frames, None, 10)))
    ]
    print(f"Nobody in {len(videos) - len(wrong)} of {len(videos)} videos of things; somebody in {wrong}")


def lab(data: Path, cache: Path) -> None:
    tracker = ClipTracker(25.0, ClipCache(cache), STRICT_PERSON_THRESHOLD)
    for path in sorted(data.glob("footage/lab/*.mp4")):
        people = tracker.sightings(Clip(path, ()))["person"]
        print(f"{path.name}: sightings of each person {np.bincount(people)[1:].tolist()}")
    tracks = [tracker.actor(Clip(path, ())) for path in sorted(data.glob("footage/lab/one*.mp4"))]
    moments = [[track[n : n + MOMENT] for n in range(len(track) - MOMENT + 1)] for track in tracks]
    times = [np.array([moment["end"][0] for moment in own]) for own in moments]
    found = {"landmarks": [np.array([landmarks(moment) for moment in own]) for own in moments]}
    for layer in ("ring", "none"):
        committee = trained(
            read_clip_list(data / "ixmas/all.csv"), [], Options(input="pose", view_layer=layer), cache
        )._network.body
        joints = (np.array([sampled_poses(moment, POSE_FRAMES) for moment in own]) for own in moments)
        found[layer] = [committee.describe(torch.from_numpy(own)).detach().numpy() for own in joints]
    pairs = list(itertools.permutations(range(len(tracks)), 2))
    near = [np.abs(times[a][:, None] - times[b]) < 0.15 for a, b in pairs]
    print(
        f"The same moment, to 0.1 s, in another camera: by chance {np.mean([one.mean() for one in near]):.0%}"
    )
    for name, rows in found.items():
        rows = [own - own.mean(0) for own in rows]
        rows = [own / np.linalg.norm(own, axis=1, keepdims=True) for own in rows]
        hits = [
            is_near[np.arange(len(is_near)), (rows[a] @ rows[b].T).argmax(1)]
            for is_near, (a, b) in zip(near, pairs, strict=True)
        ]
        print(f"  {name}: {np.concatenate(hits).mean():.0%} of {sum(map(len, hits))}")


def untaught(data: Path, cache: Path) -> None:
    """By the likeliest label's probability. Each class is left out once, in the folds in turn."""
    rows, labels = [], sorted({clip.labels for clip in read_clip_list(data / "ixmas/all.csv")})
    for number, left_out in enumerate(labels):
        training, test = (
            read_clip_list(data / f"ixmas/fold{number % 4}-{part}.csv") for part in ("train", "test")
        )
        training = [clip for clip in training if clip.labels != left_out]
        is_new = np.array([clip.labels == left_out for clip in test])
        unnamed = [Clip(clip.path, training[0].labels) for clip in test]
        result = evaluate(trained(training, [], Options(), cache), unnamed, 25.0, cache)
        sureness = (
            result.probabilities.max(1),
            Baseline(training, cache, STRICT_PERSON_THRESHOLD).scores(test).max(1),
        )
        areas = [
            mannwhitneyu(one[~is_new], one[is_new]).statistic / is_new.sum() / (~is_new).sum()
            for one in sureness
        ]
        rows.append([*areas, 1 - result.is_taught[is_new].mean(), 1 - result.is_taught[~is_new].mean()])
        print(f"Without {left_out[0]}: {np.round(rows[-1], 2)}", flush=True)
    print(
        "AUROC {:.3f}, linear {:.3f}; unknown are {:.0%} of untaught clips, {:.0%} of taught".format(
            *np.mean(rows, 0)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (falls, nobody, lab, untaught)}
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.data, args.work / "cache")


if __name__ == "__main__":
    main()
