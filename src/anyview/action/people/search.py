"""Where to look for people who are not followed yet, and how to tell them from things."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anyview.action.people.networks import LIMBS, SHOULDERS, Pose, PoseNetworks
from anyview.action.people.options import LENIENT_PERSON_THRESHOLD, SearchOptions
from anyview.action.people.regions import FramePyramid, Region


class _Tiling(NamedTuple):
    share: float  # of the frame's longer side
    # The detector finds only upright people, so a rotated view finds those who lie.
    quarter_turns: tuple[int, ...]


_TILINGS = (_Tiling(1, (0, 1, -1)), _Tiling(0.5, (0,)), _Tiling(0.5, (1, -1)), _Tiling(0.25, (0,)))


def limb_distance(pixels0: np.ndarray, pixels1: np.ndarray, limbs: np.ndarray | slice = slice(None)) -> float:
    """The mean distance of two poses' limbs. Left may stand for right, as the network confuses them."""
    orders = LIMBS, LIMBS.reshape(-1, 2)[:, ::-1].ravel()
    return min(
        float(np.linalg.norm(pixels0[order] - pixels1[LIMBS], axis=1)[limbs].mean()) for order in orders
    )


@dataclass(frozen=True)
class PersonSearch:
    networks: PoseNetworks
    person_threshold: float  # on the score of `is_person`
    options: SearchOptions

    def tiles(self, width: int, height: int) -> list[Region]:
        """The detector's views: the whole frame, and then ever smaller overlapping tiles."""
        views = []
        for share, quarter_turns in _TILINGS:
            side = share * max(width, height)
            if share == 1 or side >= self.options.min_tile_px:
                places = itertools.product(
                    quarter_turns, self._centres(height, side), self._centres(width, side)
                )
                views += [Region(x, y, self.options.tile_scale * side, n * np.pi / 2) for n, y, x in places]
        return views

    def _centres(self, length: int, side: float) -> np.ndarray | list[float]:
        if length <= side:
            return [length / 2]
        strides = int(np.ceil((length - side) / (self.options.tile_stride * side)))
        return np.linspace(side / 2, length - side / 2, strides + 1)

    def proposals(self, image: FramePyramid, view: Region, known: Sequence[Pose]) -> Iterator[Region]:
        """The detections in this view that lie apart from the known people."""
        options = self.options
        for region in self.networks.detect(image, view, options.min_detection_score)[
            : options.max_detections
        ]:
            if all(region.distance(pose.region) > options.min_detection_distance_sides for pose in known):
                yield region

    def is_duplicate(self, pose: Pose, known: Sequence[Pose]) -> bool:
        """Whether the pose is one of these people again, or a part of one."""
        max_distance = self.options.max_duplicate_distance_sides
        for other in known:
            low, high = np.maximum(pose.box, other.box)[:2], np.minimum(pose.box, other.box)[2:]
            overlap = (high - low).clip(0).prod() / (pose.box[2:] - pose.box[:2]).prod()
            limbs = limb_distance(pose.pixels, other.pixels) / other.region.side
            shoulders = np.linalg.norm((pose.pixels - other.pixels)[SHOULDERS].mean(0)) / other.region.side
            if limbs < max_distance or (
                overlap > self.options.min_duplicate_overlap and shoulders < max_distance
            ):
                return True
        return False

    def is_person(self, image: FramePyramid, pose: Pose) -> bool:
        """Test the pose for consistency under a mirroring and a tilt of its region.

        Limbs that the network imagines in a chair have flat heat maps, and lie elsewhere the second time. The
        person score is the heat maps' sharpness, less a weight times that error.
        """
        options, region, threshold = self.options, pose.region, self.person_threshold
        if image.is_thumbnail:
            threshold = min(threshold, LENIENT_PERSON_THRESHOLD)
        if pose.presence < options.min_presence or pose.sharpness < threshold:
            return False
        side, angle = options.mirror_test_scale * region.side, region.angle + options.mirror_test_tilt_rad
        mirrored = self.networks.pose(image, Region(region.x, region.y, side, angle, mirrored=True))
        error = limb_distance(mirrored.pixels, pose.pixels, pose.limbs_in_frame) / region.side
        score = pose.sharpness - options.mirror_error_weight * error
        return mirrored.presence > options.min_presence and score > threshold

    def newcomer(self, image: FramePyramid, region: Region, known: Sequence[Pose]) -> Pose | None:
        """The person in about this region, if there is one and they are not among the known."""
        options, pose = self.options, self.networks.pose(image, region)
        for _ in range(options.max_refinements):
            is_absent = pose.presence < options.min_first_presence or pose.region.side < options.min_region_px
            if is_absent or self.is_duplicate(pose, known):
                return None
            pose, previous = self.networks.pose(image, pose.region), pose
            if pose.sharpness > options.sufficient_sharpness or pose.sharpness < previous.sharpness:
                break
        return pose if not self.is_duplicate(pose, known) and self.is_person(image, pose) else None
