"""Each person's pose from frame to frame: the last pose says where to look, and a search finds newcomers."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anyview.action.people import search
from anyview.action.people.camera import CameraMotion
from anyview.action.people.networks import Pose, PoseNetworks
from anyview.action.people.regions import Picture, Region
from anyview.media.video import Frame

RATE = 10  # frames a second that are looked at
_LOOK_BACK = 15  # frames; whoever is found is followed back so far, so results come that much later
_FIRST_VIEWS, _VIEWS = 9, (2, 1)  # searched in the first frame; and in each, with nobody and with somebody
_TRIES = 2  # candidates in a frame
_HELD = 0.5, 0.22  # presence and sharpness, under which a person is lost
_FOUND_AGAIN = 0.8, 0.33  # the same, for someone who was lost: nobody vanishes by falling
_RETRY = 25  # frames in which a lost person is sought where they were
_RECHECK, _PATIENCE = 10, 30  # frames after which a person must look like one again, and by when
_LYING_PATIENCE = 100  # the networks are less sure of someone who lies


class Looked(NamedTuple):
    end: float  # seconds
    picture: Picture
    camera: np.ndarray  # how far the background has shifted since the first frame, in pixels
    poses: list[Pose]


@dataclass
class _Followed:
    pose: Pose
    region: Region
    lost: int = 0
    unproven: int = 0

    @property
    def is_alive(self) -> bool:
        patience = _LYING_PATIENCE if self.lost or abs(self.region.angle) > np.pi / 4 else _PATIENCE
        return self.lost <= _RETRY and self.unproven <= patience


def _shifted(region: Region, shift: np.ndarray) -> Region:
    return region._replace(x=region.x + shift[0], y=region.y + shift[1])


def _sampled(frames: Iterable[Frame]) -> Iterator[Frame]:
    due, last = 0.0, None
    for last in frames:
        if last.end > due + 1e-3:
            yield last
            due, last = (np.floor(last.end * RATE - 1e-2) + 1) / RATE, None
    if last is not None:
        yield last


class Follower:
    def __init__(self, networks: PoseNetworks, bar: float) -> None:
        self.bar = bar
        self.networks, self.motion, self.camera = networks, CameraMotion(), np.zeros(2)
        self.followed: list[_Followed] = []
        self.recent: deque[Looked] = deque()
        self.views: Iterator[Region] = iter(())

    def follow(self, frames: Iterable[Frame]) -> Iterator[Looked]:
        for frame in _sampled(frames):
            self._look(frame)
            if len(self.recent) > _LOOK_BACK:
                yield self.recent.popleft()
        yield from self.recent

    def _held(self, picture: Picture, region: Region, known: list[Pose]) -> Pose | None:
        pose = self.networks.pose(picture, region)
        if pose.presence > 0.1 and (pose.region.gap(region) > 0.08 or pose.presence < _HELD[0]):
            pose = self.networks.pose(picture, pose.region)  # they moved fast
        x, y = pose.pixels.T
        is_in_view = ((x > 0) & (x < picture.width) & (y > 0) & (y < picture.height)).mean() > 0.25
        is_there = pose.presence > _HELD[0] and pose.sharpness > _HELD[1] and is_in_view
        is_sized = 0.6 < pose.region.side / region.side < 1.6
        return pose if is_there and is_sized and not search.is_known(pose, known) else None

    def _found_again(
        self, picture: Picture, one: _Followed, change: np.ndarray, known: list[Pose]
    ) -> Pose | None:
        """Where something moves near their last place, lying either way or upright."""
        for blob in search.moving_regions(change, self.motion.zoom, known)[:1]:
            if blob.gap(one.region) < 0.6 and blob.side > 0.3 * one.region.side:
                one.region = one.region._replace(x=blob.x, y=blob.y)
        for turn in (1, -1) if one.lost % 3 < 2 else (0,):
            pose = self.networks.pose(picture, one.region._replace(angle=turn * np.pi / 2))
            if pose.presence > 0.2 and (found := self._held(picture, pose.region, known)) is not None:
                is_sized = 0.6 < found.region.side / one.region.side < 2
                if is_sized and found.presence > _FOUND_AGAIN[0] and found.sharpness > _FOUND_AGAIN[1]:
                    return found
        return None

    def _look(self, frame: Frame) -> None:
        picture = Picture(frame.read())
        shift, change = self.motion.step(picture.pixels, [one.pose for one in self.followed])
        self.camera, poses = self.camera + shift, list[Pose]()
        for one in sorted(self.followed, key=lambda one: (one.lost, -one.pose.sharpness)):
            one.region = _shifted(one.region, shift)
            pose = self._held(picture, one.region, poses) if one.lost < 4 else None
            if pose is None:
                pose = self._found_again(picture, one, change, poses)
            one.lost, one.unproven = one.lost + 1, one.unproven + 1
            if pose is not None:
                one.pose, one.region, one.lost = pose, pose.region, 0
                poses.append(pose)
                if one.unproven > _RECHECK and search.is_person(self.networks, picture, pose, self.bar):
                    one.unproven = 0
        self.followed = [one for one in self.followed if one.is_alive]

        is_first = not self.recent or self.recent[-1].picture.pixels.shape != picture.pixels.shape
        for region in itertools.islice(
            self._candidates(picture, change, poses, is_first), _TRIES + 4 * is_first
        ):
            if (pose := search.newcomer(self.networks, picture, region, poses, self.bar)) is not None:
                poses.append(pose)
                self.followed = [
                    one for one in self.followed if not one.lost or one.region.gap(pose.region) > 0.3
                ]
                self.followed.append(_Followed(pose, pose.region))
                self._follow_back(pose)
        self.recent.append(Looked(frame.end, picture, self.camera, poses))

    def _candidates(
        self, picture: Picture, change: np.ndarray, known: list[Pose], is_first: bool
    ) -> Iterator[Region]:
        whole = Region(picture.width / 2, picture.height / 2, 1.2 * max(picture.width, picture.height))
        if is_first:
            self.views = itertools.cycle(search.views(picture.width, picture.height))
        if not known and (is_first or whole.side < 200):  # the detector misses drawn and faceless figures
            yield whole._replace(side=whole.side * (1, 0.75)[len(self.recent) % 2])
        for region in search.moving_regions(change, self.motion.zoom, known)[: 2 - bool(known)]:
            yield next(
                search.proposals(self.networks, picture, region._replace(side=1.5 * region.side), known),
                region,
            )
        for view in itertools.islice(self.views, _FIRST_VIEWS if is_first else _VIEWS[bool(known)]):
            if not any(pose.region.side > 0.55 * whole.side and whole.side < 200 for pose in known):
                yield from search.proposals(self.networks, picture, view, known)

    def _follow_back(self, pose: Pose) -> None:
        camera = self.camera
        for earlier in reversed(self.recent):
            found = self._held(earlier.picture, _shifted(pose.region, earlier.camera - camera), earlier.poses)
            if found is None:
                return
            earlier.poses.append(found)
            pose, camera = found, earlier.camera
