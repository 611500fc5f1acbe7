"""Which clips are held out for validation: each with all others of its subject, camera or video."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from anyview.action.data.clips import Clip
from anyview.nn.action.committee import MEMBERS

FOLDS = MEMBERS  # each member of a pose model's committee holds out one
_MIN_TESTED_SHARE = 0.5  # of the clips, for a way of grouping them to be used
_MAX_NAMES = 5  # that a description lists
_GROUPINGS: dict[str, Callable[[Clip], object]] = {
    "subject": lambda clip: clip.subject,
    "camera": lambda clip: clip.camera,
    "video": lambda clip: clip.path,
    "clip": lambda clip: clip,
}


class Folds(NamedTuple):
    held_out: np.ndarray  # (FOLDS, clips) bool; with few groups, the last folds are empty
    grouping: str  # a key of `_GROUPINGS`
    is_fixed: bool = False  # every fold holds a public set's own validation clips, which never train

    @property
    def is_tested(self) -> np.ndarray:
        return np.logical_or.reduce(self.held_out)

    def describe(self, clips: Sequence[Clip], is_tested: np.ndarray) -> str:
        """Say what kind of test these clips are."""
        tested = [clip for clip, chosen in zip(clips, is_tested, strict=True) if chosen]
        count = f"{len(tested)} clip{'s' * (len(tested) != 1)}"
        if self.grouping in ("video", "clip"):
            return (
                f"{count} held out at random. They may share people and scenes with the others, so "
                "expect less elsewhere; a subject or camera column would give a fairer figure"
            )
        names = sorted({str(_GROUPINGS[self.grouping](clip)) for clip in tested})
        listed = ", ".join(names) if len(names) <= _MAX_NAMES else f"{len(names)} of them"
        caveat = ", and not on new cameras" if self.grouping == "subject" else ""
        if untested := {label for clip in clips for label in clip.labels} - {
            label for clip in tested for label in clip.labels
        }:
            caveat += f". They hold no clip of {', '.join(sorted(untested))}"
        return f"{count} held out by {self.grouping} ({listed}){caveat}"


def _grouped(
    clips: Sequence[Clip], truth: np.ndarray, is_usable: np.ndarray, grouping: str, seed: int
) -> np.ndarray:
    """Deal the groups to the folds, class by class.

    A clip stays in training if holding out its fold would leave its class with no usable clip.
    """
    keys = [_GROUPINGS[grouping](clip) for clip in clips]
    order = sorted(np.random.default_rng(seed).permutation(len(clips)), key=lambda index: clips[index].labels)
    groups = dict.fromkeys(keys[index] for index in order if keys[index] is not None)
    fold_of = {key: number % FOLDS for number, key in enumerate(groups)}
    held_out = np.arange(FOLDS)[:, None] == [fold_of.get(key, -1) for key in keys]
    is_lost = ~((~held_out & is_usable) @ truth)  # (folds, classes)
    return held_out & ~(is_lost @ truth.T)


def make_folds(
    clips: Sequence[Clip], truth: np.ndarray, is_usable: np.ndarray, is_validation: np.ndarray, seed: int
) -> Folds:
    """Group the clips by subject, camera or video: the first by which most of them can be tested."""
    if is_validation.any():
        return Folds(np.tile(is_validation, (FOLDS, 1)), "camera", is_fixed=True)
    for grouping in _GROUPINGS:
        held_out = _grouped(clips, truth, is_usable, grouping, seed)
        if held_out.any(0).mean() >= _MIN_TESTED_SHARE:
            break
    return Folds(held_out[np.argsort(~held_out.any(1), kind="stable")], grouping)
