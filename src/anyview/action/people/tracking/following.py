"""Each person from frame to frame: by their pose where it is sure, and by their box where it is not."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from anyview.action.people.exposure import Exposure
from anyview.action.people.motion import CameraMotion, FrameMotion, carried_box, motion_blobs
from anyview.action.people.networks import Detection, PeopleNetworks, Pose
from anyview.action.people.options import PeopleOptions
from anyview.action.people.poses import PoseEstimator
from anyview.action.people.regions import FramePyramid, Region, box_iou, box_size, share_inside
from anyview.action.people.search import Figure, PersonSearch
from anyview.action.people.tracking.edges import EdgeCheck
from anyview.action.people.tracking.identity import (
    FollowedFrame,
    Person,
    box_colours,
    colour_similarity,
    mend_swaps,
    strayed_since,
)
from anyview.media.video import Frame

# Against the rounding of a container's timestamps.
_TIME_TOLERANCE = 1e-3  # seconds
_FRAME_TOLERANCE = 1e-2  # frames
# A lost pose is sought lying either way in two frames of three, and upright in the third.
_RECOVERY_QUARTER_TURNS = ((1, -1), (1, -1), (0,))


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
    """Top-down tracking through one video. A person is one object for as long as they are followed."""

    def __init__(self, networks: PeopleNetworks, person_threshold: float, options: PeopleOptions) -> None:
        self.options, self.blob_options = options.following, options.motion_blobs
        self.edge_options = options.edges
        self.poses = PoseEstimator(networks, options.pose)
        self.search = PersonSearch(self.poses, person_threshold, options)
        self.exposure, self.camera_motion = Exposure(), CameraMotion(options.camera_motion)
        self.people: list[Person] = []
        # Whoever moves in a thumbnail, which is a crop of one person, before any pose has been found there.
        self._stranger = Person(Figure(np.zeros(4), None), Region(0, 0, 1), np.zeros(0), 0, None)
        self.recent: deque[FollowedFrame] = deque()

    def follow(self, frames: Iterable[Frame]) -> Iterator[FollowedFrame]:
        """Frames come late, since what is learnt of a person also mends the ones before."""
        for number, frame in enumerate(_resampled(frames, self.options.frame_rate)):
            self._step(number, frame)
            if len(self.recent) > self.options.look_back_frames:
                yield self._release()
        for person in self._in_view():
            if self.recent[-1].number - person.seen_at > self.options.look_interval_frames:
                self._hide(person, person.seen_at)
        while self.recent:
            yield self._release()

    def _release(self) -> FollowedFrame:
        """Take the oldest frame, which nothing will mend any more."""
        frame = self.recent.popleft()
        if frame.image.is_thumbnail:
            if frame.has_motion and not frame.figures:  # no detector can say who that is
                frame.figures[self.people[-1] if self.people else self._stranger] = Figure(
                    frame.image.box, None
                )
            return frame
        for person, figure in frame.figures.items():
            person.edge_check = person.edge_check or EdgeCheck(self.edge_options, frame.number > 0)
            later = [one.figures[person] for one in self.recent if person in one.figures]
            frame.figures[person] = person.edge_check.checked(figure, later, frame.image.box)
        return frame

    def _in_view(self) -> list[Person]:
        return [person for person in self.people if person.hidden_at is None]

    def _step(self, number: int, source: Frame) -> None:
        pixels, previous = source.read(), self.recent[-1] if self.recent else None
        image = FramePyramid(self.exposure.corrected(pixels))
        if previous and previous.pixels.shape != pixels.shape:
            self.people = []
            self.search.restart()
        boxes = [person.figure.box for person in self._in_view()]
        motion = self.camera_motion.update(image.pixels, boxes)
        camera = motion.shift + (previous.camera if previous else 0)
        has_motion = image.is_thumbnail and bool(motion_blobs(motion, [], self.blob_options))
        self.recent.append(frame := FollowedFrame(number, source.end, pixels, image, camera, {}, has_motion))
        detections = self.search.scan(image, motion, boxes)
        for person in self.people:
            person.region = person.region.shifted(motion.shift)
        if previous:
            self._update_people(previous, frame, motion, detections)
        for figure in self.search.newcomers(image, motion, detections, list(frame.figures.values())):
            self._admit(frame, figure)

    def _update_people(
        self,
        previous: FollowedFrame,
        frame: FollowedFrame,
        motion: FrameMotion,
        detections: Sequence[Detection],
    ) -> None:
        self._track_poses(frame)
        for person in self._in_view():
            if person not in frame.figures:
                box = carried_box(person.figure.box, previous.image, frame.image, motion.shift)
                self._place(frame, person, Figure(box, None))
                self._seek_pose(frame, person, motion)
        mend_swaps(self.recent, self.people, self.options)
        for person in self._in_view():
            self._confirm(frame, person, detections)
            self._note_appearance(frame, person, motion)
            self._hide_if_gone(frame, person)
        oldest = frame.number - self.options.max_hidden_frames
        self.people = [one for one in self.people if one.hidden_at is None or one.hidden_at > oldest]

    def _place(self, frame: FollowedFrame, person: Person, figure: Figure) -> None:
        person.figure = frame.figures[person] = figure
        if figure.pose:
            person.region, person.posed_at = figure.pose.region, frame.number

    def _track_poses(self, frame: FollowedFrame) -> None:
        """Where two people's poses fall together, the one whose colours fit keeps it."""
        found = []
        for person in self._in_view():
            if person.posed_at is None or frame.number - person.posed_at > self.options.max_coasting_frames:
                continue
            if pose := self.poses.tracked(frame.image, person.region):
                box = frame.image.clipped(pose.box)
                found.append(
                    (
                        colour_similarity(box_colours(frame.image, box), person.colours),
                        person,
                        Figure(box, pose),
                    )
                )
        for _, person, figure in sorted(found, key=lambda one: -one[0]):
            if figure.pose and not self.poses.is_duplicate(figure.pose, frame.poses()):
                self._place(frame, person, figure)

    def _seek_pose(self, frame: FollowedFrame, person: Person, motion: FrameMotion) -> None:
        options, image, box = self.options, frame.image, person.figure.box
        pose = None
        if (frame.number + self.people.index(person)) % options.pose_interval_frames == 0:  # each in turn
            pose = self.poses.in_box(image, box, frame.poses())
            if pose and not self.search.is_clear(image, pose, has_moved=person.has_moved):
                pose = None
        elif person.posed_at is not None and frame.number - person.posed_at <= options.max_recovery_frames:
            pose = self._recovered(frame, person, motion)
        if pose:
            self._place(frame, person, Figure(image.clipped(pose.box), pose))
            self._follow_back(person)

    def _recovered(self, frame: FollowedFrame, person: Person, motion: FrameMotion) -> Pose | None:
        """Seek a pose that was lost a moment ago in the person's box, and where something moves beside it."""
        options, box = self.options, person.figure.box
        region = Region.around_box(box)._replace(side=person.region.side)
        if person.confirmed_at < frame.number - options.look_interval_frames:
            blobs = motion_blobs(motion, frame.other_boxes(person), self.blob_options)
            if blobs and box_iou(blobs[0], box) > options.min_recovery_blob_iou:
                region = Region.around_box(blobs[0])._replace(side=region.side)
        turns = _RECOVERY_QUARTER_TURNS[frame.number % len(_RECOVERY_QUARTER_TURNS)]
        for quarter_turns in dict.fromkeys((0, *turns)):
            pose = self.poses.fitted(frame.image, region._replace(angle=quarter_turns * np.pi / 2))
            if (
                pose
                and pose.sharpness > options.min_recovery_sharpness
                and abs(np.log(pose.region.side / region.side)) < np.log(options.max_recovery_scale_change)
                and not self.poses.is_duplicate(pose, frame.poses())
            ):
                return pose
        return None

    def _confirm(self, frame: FollowedFrame, person: Person, detections: Sequence[Detection]) -> None:
        """Note that the person is still there, if a network says so. A detection also corrects a bare box."""
        options, image, (box, pose) = self.options, frame.image, person.figure
        others = frame.other_boxes(person)

        def is_theirs(detection: Detection) -> bool:
            overlap = box_iou(detection.box, box)
            return bool(
                detection.score > options.min_confirming_score
                and overlap > self.search.options.max_known_iou
                and all(overlap > box_iou(detection.box, other) for other in others)
            )

        found, waited = next(filter(is_theirs, detections), None), frame.number - person.confirmed_at
        is_due = waited % options.look_interval_frames == 0 and waited >= (
            options.recheck_frames if pose else 1
        )
        if not found and is_due:
            if pose and self.search.is_clear(image, pose):
                person.confirmed_at = frame.number
            elif not image.is_thumbnail:
                scales = self.search.options.look_scales
                found = next(
                    filter(is_theirs, [self.search.look(image, box, scales[waited % len(scales)])]), None
                )
        if found:
            person.confirmed_at = frame.number
            if not pose:
                self._place(frame, person, Figure(box + options.box_gain * (found.box - box), None))

    def _note_appearance(self, frame: FollowedFrame, person: Person, motion: FrameMotion) -> None:
        """Learn the person's colours, and that they move, unless those could be a passer-by's."""
        box = person.figure.box
        if any(
            share_inside(box, other) > self.options.max_clear_overlap for other in frame.other_boxes(person)
        ):
            return
        person.has_moved |= self.search.is_moving(motion, box)
        if person.confirmed_at == frame.number:
            person.colours += self.options.colour_gain * (box_colours(frame.image, box) - person.colours)

    def _hide_if_gone(self, frame: FollowedFrame, person: Person) -> None:
        options, (box, pose) = self.options, person.figure
        if pose:
            is_lying = abs(pose.region.angle) > np.pi / 4
            limit = options.max_unconfirmed_lying_frames if is_lying else options.max_unconfirmed_frames
            if frame.number - person.confirmed_at > limit:
                self._hide(person, person.confirmed_at)
            return
        is_covered = any(
            box_iou(box, other) > options.max_distinct_iou
            or share_inside(box, other) > options.max_visible_overlap
            for other in frame.other_boxes(person)
        )
        has_left = share_inside(box, frame.image.box) < options.min_share_in_frame
        if is_covered or has_left or frame.number - person.seen_at > options.max_unconfirmed_box_frames:
            self._hide(person, min(person.seen_at, frame.number - 1))

    def _hide(self, person: Person, last_seen: int) -> None:
        """Take back what was only guessed since the person was last seen."""
        person.hidden_at = last_seen
        for frame in self.recent:
            if frame.number > last_seen:
                frame.figures.pop(person, None)

    def _admit(self, frame: FollowedFrame, figure: Figure) -> None:
        """Start to follow a newcomer. Someone who was lost near there, in such colours, has come back."""
        options, colours = self.options, box_colours(frame.image, figure.box)
        region = figure.pose.region if figure.pose else Region.around_box(figure.box)

        strayed = {person: strayed_since(self.recent, person, colours, options) for person in self.people}

        def cost(person: Person) -> float:
            difference = (1 - colour_similarity(colours, person.colours)) / options.return_colour_scale
            if strayed[person] is not None:
                return person.region.distance(region) + difference
            if (
                person in frame.figures
                and share_inside(person.figure.box, figure.box) > options.max_clear_overlap
            ):
                return np.inf if person.figure.pose else difference
            is_lost = (
                person.hidden_at is not None or person.seen_at < frame.number - options.look_interval_frames
            )
            return person.region.distance(region) + difference if is_lost else np.inf

        person = min(self.people, key=cost, default=None)
        if person is None or cost(person) > options.max_return_cost:
            self.people.append(person := Person(figure, region, colours, frame.number, None))
        elif (since := strayed[person]) is not None:
            self._hide(person, since - 1)
        elif person.hidden_at is None:
            self._hide(person, person.seen_at)
        person.hidden_at, person.confirmed_at, person.region = None, frame.number, region
        self._place(frame, person, figure)
        self._follow_back(person)

    def _follow_back(self, person: Person) -> None:
        """Carry what is now known of a person to the recent frames, as far back as they can be seen."""
        figure, blind = person.figure, list[FollowedFrame]()
        for later, frame in itertools.pairwise(reversed(self.recent)):
            earlier = frame.figures.get(person)
            if (earlier and earlier.pose) or frame.pixels.shape != later.pixels.shape:
                return
            shift = frame.camera - later.camera
            pose = self.poses.tracked(frame.image, figure.pose.region.shifted(shift)) if figure.pose else None
            if pose and not self.poses.is_duplicate(pose, frame.poses()):
                figure, blind = Figure(frame.image.clipped(pose.box), pose), []
            elif earlier:
                return
            else:
                figure = Figure(carried_box(figure.box, later.image, frame.image, shift), None)
                blind.append(frame)
                if len(blind) % 2 == 0 and (box := self._detected_again(frame, figure.box)) is not None:
                    figure, blind = Figure(box, None), []
            frame.figures[person] = figure
            if len(blind) >= self.options.max_blind_look_back_frames:
                break
        if len(blind) > 1:  # neither a pose nor a detection supports these frames
            for frame in blind:
                del frame.figures[person]

    def _detected_again(self, frame: FollowedFrame, box: np.ndarray) -> np.ndarray | None:
        if frame.image.is_thumbnail or box_size(frame.image.clipped(box)).min() < 1:
            return None
        found = self.search.look(frame.image, box, self.search.options.look_scales[0])
        is_free = all(
            box_iou(found.box, other.box) < self.options.max_distinct_iou for other in frame.figures.values()
        )
        return found.box if is_free and found.score > self.options.min_confirming_score else None
