"""Each person's pose from frame to frame: the last pose says where to look, and a search finds newcomers."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anyview.action.people.motion import CameraMotion, FrameMotion, motion_blobs
from anyview.action.people.networks import Pose, PoseNetworks
from anyview.action.people.options import PeopleOptions
from anyview.action.people.regions import FramePyramid, Region
from anyview.action.people.search import PersonSearch
from anyview.media.video import Frame

# Against the rounding of a container's timestamps.
_TIME_TOLERANCE = 1e-3  # seconds
_FRAME_TOLERANCE = 1e-2  # frames
# A lost person is sought lying either way in two frames of three, and upright in the third.
_RECOVERY_QUARTER_TURNS = ((1, -1), (1, -1), (0,))


class FramePoses(NamedTuple):
    end: float  # seconds
    image: FramePyramid
    camera: np.ndarray  # how far the background has shifted since the first frame, in pixels
    poses: list[Pose]


@dataclass
class _Target:
    """Someone who is being followed."""

    pose: Pose  # the last one found
    region: Region  # in which to look next
    frames_lost: int = 0
    frames_unverified: int = 0  # since they last passed `is_person`


def _resampled(frames: Iterable[Frame], rate: int) -> Iterator[Frame]:
    """At most `rate` frames a second, and the last one."""
    due, last = 0.0, None
    for last in frames:
        if last.end > due + _TIME_TOLERANCE:
            yield last
            due, last = (np.floor(last.end * rate - _FRAME_TOLERANCE) + 1) / rate, None
    if last is not None:
        yield last


class Follower:
    """Top-down pose tracking through one video. It keeps no identities: `tracks` assigns those."""

    def __init__(self, networks: PoseNetworks, person_threshold: float, options: PeopleOptions) -> None:
        self.networks, self.options, self.blob_options = networks, options.following, options.motion_blobs
        self.search = PersonSearch(networks, person_threshold, options.search)
        self.camera_motion, self.camera = CameraMotion(options.camera_motion), np.zeros(2)
        self.targets: list[_Target] = []
        self.recent: deque[FramePoses] = deque()
        self.tiles: Iterator[Region] = iter(())

    def follow(self, frames: Iterable[Frame]) -> Iterator[FramePoses]:
        for frame in _resampled(frames, self.options.frame_rate):
            image = FramePyramid(frame.read())
            motion = self.camera_motion.update(image.pixels, [target.pose for target in self.targets])
            self.camera = self.camera + motion.shift
            poses = self._update_targets(image, motion)
            self._add_newcomers(image, motion, poses)
            self.recent.append(FramePoses(frame.end, image, self.camera, poses))
            if len(self.recent) > self.options.look_back_frames:
                yield self.recent.popleft()
        yield from self.recent

    def _update_targets(self, image: FramePyramid, motion: FrameMotion) -> list[Pose]:
        """The poses of the targets in this frame. The surest go first, and so win where two coincide."""
        poses: list[Pose] = []
        for target in sorted(self.targets, key=lambda target: (target.frames_lost, -target.pose.sharpness)):
            target.region, pose = target.region.shifted(motion.shift), None
            if target.frames_lost < self.options.max_coasting_frames:
                pose = self._track(image, target.region, poses)
            if pose is None:
                pose = self._recover(image, target, motion, poses)
            target.frames_lost += 1
            target.frames_unverified += 1
            if pose is not None:
                target.pose, target.region, target.frames_lost = pose, pose.region, 0
                poses.append(pose)
                if target.frames_unverified > self.options.recheck_frames and self.search.is_person(
                    image, pose
                ):
                    target.frames_unverified = 0
        self.targets = [target for target in self.targets if self._is_alive(target)]
        return poses

    def _is_alive(self, target: _Target) -> bool:
        options = self.options
        may_lie = target.frames_lost > 0 or abs(target.region.angle) > np.pi / 4
        max_unverified = options.max_unverified_lying_frames if may_lie else options.max_unverified_frames
        return target.frames_lost <= options.max_lost_frames and target.frames_unverified <= max_unverified

    def _track(self, image: FramePyramid, region: Region, known: list[Pose]) -> Pose | None:
        """The pose of the person who is expected in this region, unless they are lost."""
        options, pose = self.options, self.networks.pose(image, region)
        is_doubtful = (
            pose.region.distance(region) > options.max_unrefined_shift_sides
            or pose.presence < options.min_presence
        )
        if is_doubtful and pose.presence > options.min_refinement_presence:
            pose = self.networks.pose(image, pose.region)
        is_tracked = (
            pose.presence > options.min_presence
            and pose.sharpness > options.min_sharpness
            and image.contains(pose.pixels).mean() > options.min_share_in_frame
            and options.min_scale_change < pose.region.side / region.side < options.max_scale_change
        )
        return pose if is_tracked and not self.search.is_duplicate(pose, known) else None

    def _recover(
        self, image: FramePyramid, target: _Target, motion: FrameMotion, known: list[Pose]
    ) -> Pose | None:
        """Seek a lost person where something moves near their last place."""
        options, blobs = self.options, motion_blobs(motion, known, self.blob_options)
        if (
            blobs
            and blobs[0].distance(target.region) < options.max_recovery_distance_sides
            and blobs[0].side > options.min_recovery_blob_sides * target.region.side
        ):
            target.region = target.region._replace(x=blobs[0].x, y=blobs[0].y)
        for quarter_turns in _RECOVERY_QUARTER_TURNS[target.frames_lost % len(_RECOVERY_QUARTER_TURNS)]:
            first = self.networks.pose(image, target.region._replace(angle=quarter_turns * np.pi / 2))
            is_promising = first.presence > options.min_first_recovery_presence
            pose = self._track(image, first.region, known) if is_promising else None
            if (
                pose is not None
                and pose.presence > options.min_recovery_presence
                and pose.sharpness > options.min_recovery_sharpness
                and options.min_scale_change
                < pose.region.side / target.region.side
                < options.max_recovery_scale_change
            ):
                return pose
        return None

    def _add_newcomers(self, image: FramePyramid, motion: FrameMotion, poses: list[Pose]) -> None:
        options = self.options
        is_first = not self.recent or self.recent[-1].image.pixels.shape != image.pixels.shape
        count = options.first_frame_candidates if is_first else options.frame_candidates
        for region in itertools.islice(self._candidates(image, motion, poses, is_first), count):
            if (pose := self.search.newcomer(image, region, poses)) is not None:
                poses.append(pose)
                self.targets = [
                    target
                    for target in self.targets
                    if not target.frames_lost
                    or target.region.distance(pose.region) > options.max_takeover_distance_sides
                ]
                self.targets.append(_Target(pose, pose.region))
                self._follow_back(pose)

    def _candidates(
        self, image: FramePyramid, motion: FrameMotion, known: list[Pose], is_first: bool
    ) -> Iterator[Region]:
        """Regions that may hold a newcomer, the likeliest first. `known` grows as they are tried."""
        options = self.options
        side = options.whole_frame_scale * max(image.width, image.height)
        is_small = side < options.max_small_frame_region_px
        if is_first:
            self.tiles = itertools.cycle(self.search.tiles(image.width, image.height))
        if not known and (is_first or is_small):  # the detector misses drawn and faceless figures
            scale = options.close_view_scale if len(self.recent) % 2 else 1
            yield Region(image.width / 2, image.height / 2, scale * side)

        blobs = motion_blobs(motion, known, self.blob_options)
        for blob in blobs[:1] if known else blobs:
            view = blob._replace(side=options.blob_view_scale * blob.side)
            yield next(self.search.proposals(image, view, known), blob)

        views = options.occupied_frame_views if known else options.empty_frame_views
        for view in itertools.islice(self.tiles, options.first_frame_views if is_first else views):
            if not (is_small and any(pose.region.side > options.min_filling_share * side for pose in known)):
                yield from self.search.proposals(image, view, known)

    def _follow_back(self, pose: Pose) -> None:
        """Add a newcomer to the recent frames, as far back as they can be tracked."""
        camera = self.camera
        for earlier in reversed(self.recent):
            found = self._track(earlier.image, pose.region.shifted(earlier.camera - camera), earlier.poses)
            if found is None:
                return
            earlier.poses.append(found)
            pose, camera = found, earlier.camera
