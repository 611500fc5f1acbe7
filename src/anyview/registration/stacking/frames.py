"""Each frame's alignment to the reference itself, so that errors do not accumulate."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from anyview.matching.options import MatchOptions
from anyview.registration.alignment import Alignment
from anyview.registration.pair import fit_alignment
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.sparse.correspondences import NotAlignedError, find_correspondences


class AlignedFrame(NamedTuple):
    """A frame, and its alignment to the reference."""

    image: WorkingImage
    alignment: Alignment
    is_chained: bool = False  # it matched only a keyframe, and so inherits that one's error


class FrameAligner:
    """Aligns frames in turn, by way of a keyframe once the scene has changed too far from the reference."""

    def __init__(self, reference: WorkingImage, transform: str, options: MatchOptions, seed: int) -> None:
        self._reference, self._transform, self._options, self._seed = reference, transform, options, seed
        self._previous: AlignedFrame | None = None
        self._keyframe: AlignedFrame | None = None

    def align(self, frame: WorkingImage) -> AlignedFrame:
        """Align the next frame.

        Raises:
            NotAlignedError: It matches neither the reference, nor the keyframe, nor the previous frame.
        """
        self._previous = self._aligned(frame)
        return self._previous

    def _aligned(self, frame: WorkingImage) -> AlignedFrame:
        try:
            matches = find_correspondences(frame, self._reference, self._options, self._seed)
            return AlignedFrame(frame, fit_alignment(frame, self._reference, matches, self._transform))
        except NotAlignedError:
            # The same keyframe is kept for as long as it serves, since each change of it adds an error.
            for keyframe in filter(None, (self._keyframe, self._previous)):
                with suppress(NotAlignedError):
                    chained = self._chained(frame, keyframe)
                    self._keyframe = keyframe
                    return chained
            raise

    def _chained(self, frame: WorkingImage, keyframe: AlignedFrame) -> AlignedFrame:
        matches = find_correspondences(frame, keyframe.image, self._options, self._seed)
        target = keyframe.alignment.map(matches.target)
        if not np.isfinite(target).all():
            raise NotAlignedError("it lies past the reference's horizon")
        matches = matches._replace(target=target, mirrored=matches.mirrored != keyframe.alignment.mirrored)
        alignment = fit_alignment(frame, self._reference, matches, self._transform)
        return AlignedFrame(frame, alignment, is_chained=True)
