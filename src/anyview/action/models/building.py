"""A new classifier that suits the options and the clips."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.models.architecture import Architecture
from anyview.action.models.backbones import pretrained_classifier
from anyview.action.models.classifier import Classifier
from anyview.action.options import Options
from anyview.errors import AnyviewError
from anyview.media.skeletons import SKELETON_SUFFIX, stream_skeletons
from anyview.media.video import stream_frames

_MIN_SIZE, _MAX_SIZE, _BACKBONE_SIZE = 32, 96, 112
_CAMERAS = {"none": 0, "paper": 3, "ring": 8}
_CLIPS_MEASURED = 9


def _typical_size(clips: Sequence[Clip], skeletons: bool) -> int:
    """A skeleton's joints, or a frame's shorter side. Unreadable clips are reported later, together."""
    sizes = []
    for clip in clips[:: max(1, len(clips) // _CLIPS_MEASURED)]:
        with suppress(AnyviewError):
            shape = next((stream_skeletons if skeletons else stream_frames)(clip.path, None)).read().shape
            sizes.append(shape[0] if skeletons else min(shape[:2]))
    return int(np.sort(sizes)[len(sizes) // 2]) if sizes else _MIN_SIZE


def build_classifier(clips: Sequence[Clip], classes: int, options: Options) -> Classifier:
    skeletons = clips[0].path.suffix.lower() == SKELETON_SUFFIX
    if skeletons and (options.backbone or options.view_layer == "paper"):
        raise AnyviewError("skeletons take no --backbone, and only --view-layer ring or none")
    if skeletons:
        size = _typical_size(clips, skeletons)
    elif options.backbone:
        size = options.size or _BACKBONE_SIZE
    else:
        size = options.size or min(max(_typical_size(clips, skeletons), _MIN_SIZE), _MAX_SIZE)
    architecture = Architecture(
        classes=classes,
        input="skeleton" if skeletons else options.input,
        view_layer=options.view_layer,
        cameras=options.cameras or _CAMERAS[options.view_layer],
        after_block=options.after_block,
        depth=options.depth,
        width=options.width,
        frames=options.frames,
        size=size,
    )
    return (
        pretrained_classifier(options.backbone, architecture)
        if options.backbone
        else Classifier(architecture)
    )
