"""Doubting the poses of people who come in, or go out, at the frame's edge.

The pose network folds a whole body into a head or a foot that shows by itself. Such a pose is as weak as a
true one of someone who lies, so only what comes before or after it can tell it from a fall.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from anyview.action.people.options import EdgeOptions
from anyview.action.people.regions import box_size
from anyview.action.people.search import Figure


@dataclass
class EdgeCheck:
    """Sees one person's figures in order of time."""

    options: EdgeOptions
    may_be_entering: bool  # not if they were there in the video's first frame
    _frames: int = 0
    _clear_side: float = 0.0  # of the region of their last clear pose

    def _is_clear(self, figure: Figure) -> bool:
        return figure.pose is not None and figure.pose.sharpness > self.options.min_clear_sharpness

    def checked(self, figure: Figure, later: Iterable[Figure], frame_box: np.ndarray) -> Figure:
        """The figure, without its pose if that is in doubt. `later` holds the person's next figures."""
        options, pose = self.options, figure.pose
        margin = options.margin * box_size(figure.box).max()
        is_at_edge = bool(min(*(figure.box - frame_box)[:2], *(frame_box - figure.box)[2:]) < margin)
        if (self._frames == 0 and not is_at_edge) or self._frames >= options.max_entrance_frames:
            self.may_be_entering = False
        self._frames += 1
        if pose is None:
            return figure
        if self._is_clear(figure):
            self.may_be_entering, self._clear_side = False, pose.region.side
            return figure
        is_entering = self.may_be_entering and any(map(self._is_clear, later))
        has_shrunk = is_at_edge and pose.region.side < options.min_leaving_scale * self._clear_side
        return Figure(figure.box, None) if is_entering or has_shrunk else figure
