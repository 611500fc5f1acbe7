"""Real footage: falls, an empty room, things, a lab, few examples, and actions that were not taught.

    python benchmarks/action_footage.py DATA WORK [--only falls nobody lab shots untaught]

DATA holds footage/, ixmas/, survey/ and pairs/. WORK keeps the tracks between runs.
"""

import argparse
import csv
import itertools
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from action_baseline import Baseline, tracks_of
from action_runs import trained

from anyview import action
from anyview.action.data.clip_list import read_clip_list
from anyview.action.data.clips import Clip
from anyview.action.evaluation import evaluate_clips
from anyview.action.options import Options
from anyview.action.people.options import STRICT_PERSON_THRESHOLD
from anyview.media.images import list_images


def count_falls(timeline: Iterable[action.Segment]) -> int:
    return sum(one.label == "fall" for one in timeline)


def falls(data: Path, cache: Path) -> None:
    folder, room = data / "footage/falls", tracks_of(data / "footage/room.mp4", cache)
    with (folder / "falls.csv").open() as file:
        clips = [
            Clip(folder / row["path"], ("fall" if row["fall_start"] else "daily",), None, row["subject"])
            for row in csv.DictReader(file)
        ]
    ours = linear = refused = 0
    alarms = {"all": count_falls(action.predict(trained(clips, [], Options(), cache), room).timeline)}
    for subject in sorted({clip.subject for clip in clips}):
        test, rest = ([clip for clip in clips if (clip.subject == subject) == side] for side in (True, False))
        result = evaluate_clips(trained(rest, [], Options(), cache), test, 25.0, cache)
        is_right, truth = result.probabilities.argmax(1) == result.truth.argmax(1), result.truth.argmax(1)
        ours, refused = (
            ours + is_right.sum(),
            refused + (is_right & np.equal(result.answers, "unknown")).sum(),
        )
        linear += (Baseline(rest, cache, STRICT_PERSON_THRESHOLD).scores(test).argmax(1) == truth).sum()
        alarms[subject] = count_falls(action.predict(trained(test, [], Options(), cache), room).timeline)
    print(f"Falls: {ours} of {len(clips)} right, of which {refused} would be called unknown; linear {linear}")
    print(f"Falls in the room, by whose clips trained the model: {alarms}")
    print("People in the room:", [(round(one.start, 1), round(one.end, 1)) for one in room.people])
    examples = [tracks_of(clip.path, cache) for clip in clips if clip.labels == ("fall",)]
    scores = [[round(one.score, 2) for one in action.find(example, room)] for example in examples]
    print(f"Matches in the room, with each fall as the example: {scores}")


def nobody(data: Path, _: Path) -> None:
    """Two seconds of a pan across each photo of buildings, rooms, objects and landscape."""
    folders = data / "survey", data / "pairs/scenes", data / "pairs/indoor", data / "pairs/objects"
    videos = {"black": np.zeros((20, 480, 640, 3), np.uint8)}
    for paths in map(list_images, folders):
        for path in paths[:: len(paths) // 6][:6]:
            photo = cv2.resize(cv2.imread(str(path))[..., ::-1], (800, 560), interpolation=cv2.INTER_AREA)
            videos[path.name] = np.array([photo[40:520, 8 * n : 8 * n + 640] for n in range(20)])
    found = {name: action.track(frames, fps=10).people for name, frames in videos.items()}
    posed = [name for name, people in found.items() if any(one.landmarks is not None for one in people)]
    print(f"Of {len(videos)} videos of things, these have a box: {[name for name in found if found[name]]}")
    print(f"These have a pose: {posed}")


def lab(data: Path, cache: Path) -> None:
    for path in sorted(data.glob("footage/lab/*.mp4")):
        print(f"{path.name}: sightings {[len(one.times) for one in tracks_of(path, cache).people]}")


def shots(data: Path, cache: Path) -> None:
    """IXMAS's unseen cameras, from 1, 2 and 5 random clips a class. Each fold is drawn three times."""
    for count in (1, 2, 5):
        accuracies = []
        for fold, seed in itertools.product(range(4), range(3)):
            listed = np.random.default_rng(seed).permutation(
                read_clip_list(data / f"ixmas/fold{fold}-train.csv")
            )
            labels, cameras = {clip.labels for clip in listed}, {clip.camera for clip in listed}
            chosen = [
                clip
                for label in sorted(labels)
                for clip in [one for one in listed if one.labels == label][:count]
            ]
            test = [
                clip
                for clip in read_clip_list(data / f"ixmas/fold{fold}-test.csv")
                if clip.camera not in cameras
            ]
            accuracies.append(
                evaluate_clips(trained(chosen, [], Options(), cache), test, 25.0, cache).accuracy
            )
        print(
            f"{count} a class: {np.mean(accuracies):.1%}, from {min(accuracies):.0%} to {max(accuracies):.0%}"
        )


def untaught(data: Path, cache: Path) -> None:
    """Each IXMAS class is left out once, in the folds in turn."""
    rows, labels = [], sorted({clip.labels for clip in read_clip_list(data / "ixmas/all.csv")})
    for number, left_out in enumerate(labels):
        training, test = (
            read_clip_list(data / f"ixmas/fold{number % 4}-{part}.csv") for part in ("train", "test")
        )
        model = trained([clip for clip in training if clip.labels != left_out], [], Options(), cache)
        is_new = np.array([clip.labels == left_out for clip in test])
        is_unknown = np.array(
            [action.predict(model, tracks_of(one.path, cache)).label == "unknown" for one in test]
        )
        rows.append([is_unknown[is_new].mean(), is_unknown[~is_new].mean()])
        print(f"Without {left_out[0]}: {np.round(rows[-1], 2)}", flush=True)
    print("Unknown are {:.0%} of the untaught clips, and {:.0%} of the taught".format(*np.mean(rows, 0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (falls, nobody, lab, shots, untaught)}
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.data, args.work / "cache")


if __name__ == "__main__":
    main()
