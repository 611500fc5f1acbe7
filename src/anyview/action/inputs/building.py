"""The classifier for a stored architecture, or a new one that suits the options and the clips."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.inputs.architecture import Architecture
from anyview.action.inputs.backbones import pretrained_classifier
from anyview.action.inputs.classifier import Classifier
from anyview.action.inputs.frozen import FrozenBackbone
from anyview.action.inputs.pixels import ColourClassifier, DinoClassifier, MotionClassifier, ResNetClassifier
from anyview.action.inputs.poses import PoseClassifier
from anyview.action.inputs.skeletons import SkeletonClassifier
from anyview.action.options import USUAL_FRAMES, Options
from anyview.errors import AnyviewError
from anyview.media.video import MOST_PEOPLE, SKELETON_SUFFIXES, read_skeletons, stream_frames
from anyview.nn.action.pose import FRAME_MULTIPLE

_MIN_SIZE = 32  # pixels a side
_MAX_SIZE = 96
_BACKBONE_SIZE = 112
_CAMERAS = {"none": 0, "paper": 3, "ring": 8}
_CLIPS_MEASURED = 9
_SKELETONS_MEASURED = 500
_FEW_CLIPS_A_CLASS = 5  # from so few, a committee learns nothing that the examples do not say
_CLASSIFIERS: dict[str, Callable[[Architecture], Classifier]] = {
    "motion": MotionClassifier,
    "colour": ColourClassifier,
    "resnet": ResNetClassifier,
    "skeleton": SkeletonClassifier,
    "pose": PoseClassifier,
}


def classifier_maker(architecture: Architecture, backbone: Path) -> Callable[[], Classifier]:
    """Give the function that builds this classifier. A frozen backbone is read now, from its folder."""
    if architecture.input == "dinov2":
        return partial(DinoClassifier, architecture, FrozenBackbone(backbone))
    return partial(_CLASSIFIERS[architecture.input], architecture)


def _readable(clips: Sequence[Clip], most: int, measure: Callable[[Path], tuple[int, ...]]) -> np.ndarray:
    """Sorted measures of some of the clips. Unreadable ones are reported later, together."""
    rows = []
    for clip in clips[:: max(1, len(clips) // most)]:
        with suppress(AnyviewError):
            rows.append(measure(clip.path))
    return np.sort(rows or [(_MIN_SIZE, 3, 1)], axis=0)


def _skeleton_shape(path: Path) -> tuple[int, ...]:
    people = read_skeletons(path)[1]
    return *people[0].shape[1:], len(people)


def _shorter_side(clips: Sequence[Clip]) -> int:
    """Of a typical clip's frames."""
    sides = _readable(clips, _CLIPS_MEASURED, lambda path: next(stream_frames(path, None)).read().shape[:2])
    return int(sides[len(sides) // 2].min())


def _size(clips: Sequence[Clip], options: Options) -> int:
    if options.size or options.backbone:
        return options.size or _BACKBONE_SIZE
    return int(np.clip(_shorter_side(clips), _MIN_SIZE, _MAX_SIZE))


def build_classifier(clips: Sequence[Clip], classes: int, options: Options) -> Classifier:
    architecture = Architecture(
        classes=classes,
        input="colour" if options.input == "colour" else "motion",
        view_layer=options.view_layer,
        cameras=options.cameras or _CAMERAS[options.view_layer],
        after_block=options.after_block,
        depth=options.depth,
        width=options.width,
        frames=options.frames or USUAL_FRAMES,
        size=0,
    )
    if clips[0].path.suffix.lower() in SKELETON_SUFFIXES:
        if options.backbone or options.view_layer == "paper":
            raise AnyviewError("skeletons take no --backbone, and only --view-layer ring or none")
        shapes = _readable(clips, _SKELETONS_MEASURED, _skeleton_shape).tolist()
        joints, is_flat, people = (
            shapes[len(shapes) // 2][0],
            shapes[0][1] == 2,
            min(shapes[-1][2], MOST_PEOPLE),
        )
        return SkeletonClassifier(
            replace(architecture, input="skeleton", size=joints, people=people, is_flat=is_flat)
        )
    if options.input == "pose":
        frames = FRAME_MULTIPLE * math.ceil(architecture.frames / FRAME_MULTIPLE)
        has_committee = options.steps is not None or len(clips) > _FEW_CLIPS_A_CLASS * classes
        return PoseClassifier(replace(architecture, input="pose", frames=frames, has_committee=has_committee))
    architecture = replace(
        architecture, size=_size(clips, options), cropped=options.person_threshold is not None
    )
    if options.backbone:
        return pretrained_classifier(options.backbone, architecture)
    return _CLASSIFIERS[architecture.input](architecture)
