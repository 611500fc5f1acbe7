"""One person's pose: finding it in a box, carrying it to the next frame, and testing it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from anyview.action.people.networks import LIMBS, SHOULDERS, PeopleNetworks, Pose
from anyview.action.people.options import PoseOptions
from anyview.action.people.regions import FramePyramid, Region, box_iou, box_size, share_inside


def _limb_distance(pose0: Pose, pose1: Pose, limbs: np.ndarray | slice = slice(None)) -> float:
    """The mean distance of two poses' limbs. Left may stand for right, as the network confuses them."""
    orders = LIMBS, LIMBS.reshape(-1, 2)[:, ::-1].ravel()
    return min(
        float(np.linalg.norm(pose0.pixels[order] - pose1.pixels[LIMBS], axis=1)[limbs].mean())
        for order in orders
    )


@dataclass(frozen=True)
class PoseEstimator:
    networks: PeopleNetworks
    options: PoseOptions

    def _is_plausible(self, image: FramePyramid, pose: Pose) -> bool:
        options = self.options
        return (
            pose.presence > options.min_presence
            and pose.sharpness > options.min_sharpness
            and pose.region.side > options.min_region_px
            and image.contains(pose.pixels).mean() > options.min_share_in_frame
        )

    def tracked(self, image: FramePyramid, region: Region) -> Pose | None:
        """The pose of the person who was in this region a frame ago, unless it is lost."""
        options, pose = self.options, self.networks.pose(image, region)
        is_doubtful = (
            pose.region.distance(region) > options.max_unrefined_shift_sides
            or pose.presence < options.min_presence
        )
        if is_doubtful and pose.presence > options.min_first_presence:
            pose = self.networks.pose(image, pose.region)
        is_same_size = options.min_scale_change < pose.region.side / region.side < options.max_scale_change
        return pose if is_same_size and self._is_plausible(image, pose) else None

    def fitted(self, image: FramePyramid, region: Region) -> Pose | None:
        """The pose of whoever is in about this region, which is fitted to them step by step."""
        options, pose = self.options, self.networks.pose(image, region)
        for _ in range(options.max_refinements):
            if pose.presence < options.min_first_presence or pose.region.side < options.min_region_px:
                return None
            pose, previous = self.networks.pose(image, pose.region), pose
            if pose.sharpness > options.sufficient_sharpness or pose.sharpness < previous.sharpness:
                break
        return pose if pose.presence > options.min_new_presence and self._is_plausible(image, pose) else None

    def bodies(self, image: FramePyramid, view: Region) -> list[Region]:
        return self.networks.detect_bodies(image, view, self.options.min_body_score)

    def _starts(self, image: FramePyramid, box: np.ndarray) -> Iterator[Region]:
        """A box does not say which way a body lies, nor how much of it is out of sight."""
        options, upright = self.options, Region.around_box(box)
        width, height = box_size(box)
        for quarter_turns in (0, 1, -1) if width > options.min_lying_aspect * height else (0,):
            region = upright._replace(angle=quarter_turns * np.pi / 2)
            yield region
            if not quarter_turns:  # the legs may be behind a desk, or below the frame
                yield region._replace(y=box[3] - 0.1 * height, side=options.half_body_scale * region.side)
            yield from self.bodies(image, region._replace(side=options.body_view_scale * region.side))[:1]

    def in_box(self, image: FramePyramid, box: np.ndarray, known: Sequence[Pose]) -> Pose | None:
        """The sharpest pose that fills this box, and is none of the known ones."""
        options, found = self.options, []
        for region in self._starts(image, box):
            pose = self.fitted(image, region)
            if pose is None or box_iou(image.clipped(pose.box), box) < options.min_box_iou:
                continue
            if not self.is_duplicate(pose, known):
                found.append(pose)
                if pose.sharpness > options.sufficient_sharpness:
                    break
        return max(found, key=lambda pose: pose.sharpness, default=None)

    def is_duplicate(self, pose: Pose, known: Sequence[Pose]) -> bool:
        """Whether the pose is one of these people again, or a part of one."""
        for other in known:
            max_distance = self.options.max_duplicate_distance_sides * other.region.side
            shoulders = np.linalg.norm((pose.pixels - other.pixels)[SHOULDERS].mean(0))
            is_inside = share_inside(pose.box, other.box) > self.options.min_duplicate_overlap
            if _limb_distance(pose, other) < max_distance or (is_inside and shoulders < max_distance):
                return True
        return False

    def consistency(self, image: FramePyramid, pose: Pose) -> float:
        """How well the pose bears a mirroring and a tilt of its region, from about 0 to 0.8.

        Limbs that the network imagines in a chair have flat heat maps, and lie elsewhere the second time. The
        consistency is the heat maps' sharpness, less a weight times that error.
        """
        options, region = self.options, pose.region
        side, angle = options.mirror_test_scale * region.side, region.angle + options.mirror_test_tilt_rad
        mirrored = self.networks.pose(image, Region(region.x, region.y, side, angle, mirrored=True))
        error = _limb_distance(mirrored, pose, pose.limbs_in_frame) / region.side
        is_present = min(pose.presence, mirrored.presence) > options.min_presence
        return pose.sharpness - options.mirror_error_weight * error if is_present else 0.0
