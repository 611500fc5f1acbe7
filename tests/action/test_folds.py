import itertools
from pathlib import Path

import numpy as np
import pytest

from anyview.action.data.clips import Clip, label_matrix
from anyview.action.training.batches import Batches
from anyview.action.training.folds import make_folds


def folds_of(clips):
    truth = label_matrix(clips, sorted({clip.labels[0] for clip in clips}))
    return make_folds(clips, truth, np.ones(len(clips), bool), np.zeros(len(clips), bool), 0)


@pytest.mark.parametrize(
    ("subjects", "cameras", "grouping", "key"),
    [("pqr", "xy", "subject", "subject"), ("p", "xy", "camera", "camera"), ([None], [None], "video", "path")],
)
def test_no_subject_camera_or_video_is_on_both_sides_of_a_fold(subjects, cameras, grouping, key):
    clips = [
        Clip(Path(f"{subject}{camera}{video}"), (label,), camera, subject, start)
        for (start, label), subject, camera, video in itertools.product(
            enumerate("ab"), subjects, cameras, range(7)
        )
    ]
    folds, names = folds_of(clips), np.array([str(getattr(clip, key)) for clip in clips])
    assert (folds.grouping, folds.held_out.sum(0).tolist()) == (grouping, [1] * len(clips))
    assert not any(set(names[is_held]) & set(names[~is_held]) for is_held in folds.held_out)
    assert ("at random" if grouping == "video" else f"by {grouping}") in folds.describe(
        clips, folds.is_tested
    )


def test_a_class_is_never_held_out_whole():
    clips = [Clip(Path(f"{label}{take}"), (label,), None, label) for label in "ab" for take in range(3)]
    folds = folds_of([*clips, Clip(Path("only"), ("c",), None, "c")])
    assert (folds.grouping, folds.is_tested.tolist()) == ("video", [True] * 6 + [False])


def test_held_out_clips_join_the_batches_only_when_told():
    samples = [lambda _, index=index: np.full((4, 1), index) for index in range(4)]
    truth, held_out = np.eye(2, dtype=bool).repeat(2, 0), np.array([[True, False, True, False]])
    batches = Batches(samples, truth, held_out, 3, size=40, frames=2, seed=0)
    assert [batches[number].samples.unique().tolist() for number in (2, 3)] == [[1, 3], [0, 1, 2, 3]]


def test_paired_clips_share_a_label_across_cameras_and_none_is_held_out():
    samples = [lambda _, index=index: np.full((4, 1), index) for index in range(6)]
    truth, held_out = np.eye(2, dtype=bool).repeat(3, 0), np.arange(6)[None] == 2
    batches = Batches(
        samples, truth, held_out, 9, size=60, frames=2, seed=0, cameras=np.array(list("abcaaa"))
    )
    pairs = {tuple(pair) for pair in batches[0].samples[:, 0, 0].reshape(-1, 2).tolist()}
    assert {pair for pair in pairs if min(pair) < 3} == {(0, 1), (1, 0)}
    assert any(min(pair) >= 3 for pair in pairs)  # a label with one camera still has pairs
