"""Where to look for people who are not followed yet, and how to tell them from things."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anyview.action.people.motion import FrameMotion, is_moving, motion_blobs
from anyview.action.people.networks import Detection, Pose
from anyview.action.people.options import LENIENT_PERSON_THRESHOLD, PeopleOptions
from anyview.action.people.poses import PoseEstimator
from anyview.action.people.regions import FramePyramid, Region, box_iou, share_inside

_QUARTER_TURNS = (0, 1, -1)  # BlazePose's detector finds those who lie only in a rotated view


class Figure(NamedTuple):
    """One person in one frame."""

    box: np.ndarray
    pose: Pose | None  # None where it is unsure


class _Rejection(NamedTuple):
    box: np.ndarray
    frame: int
    mean_score: float
    looks: int  # times that this place has been examined


class PersonSearch:
    """Searches one video. The detector sees a view or two of each frame, and so all of it in a second."""

    def __init__(self, poses: PoseEstimator, person_threshold: float, options: PeopleOptions) -> None:
        self.poses, self.networks, self.person_threshold = poses, poses.networks, person_threshold
        self.options, self.blob_options = options.search, options.motion_blobs
        self._frame = 0  # since the first of this size
        self._rejections: list[_Rejection] = []

    def restart(self) -> None:
        self._frame, self._rejections = 0, []

    def _takes_figures(self, image: FramePyramid) -> bool:
        """Whether a pose alone makes a person, as it must for silhouettes and drawn figures."""
        return image.is_thumbnail or self.person_threshold <= LENIENT_PERSON_THRESHOLD

    def is_clear(self, image: FramePyramid, pose: Pose, *, has_moved: bool = False) -> bool:
        """Whether the pose is consistent enough to be a person's. Furniture does not move."""
        threshold = LENIENT_PERSON_THRESHOLD if self._takes_figures(image) else self.person_threshold
        if has_moved and not image.is_thumbnail:
            threshold = self.options.min_moving_consistency
        return pose.sharpness > threshold and self.poses.consistency(image, pose) > threshold

    def is_moving(self, motion: FrameMotion, box: np.ndarray) -> bool:
        return is_moving(motion, box, self.blob_options)

    def _tiles(self, image: FramePyramid) -> list[np.ndarray]:
        options, size, views = self.options, image.box[2:], [image.box]
        grids = [(2, options.tile_share)]
        if options.fine_tile_share * size.max() >= options.min_fine_tile_px:
            grids.append((3, options.fine_tile_share))
        for count, share in grids:
            for corner in itertools.product(np.linspace(0, 1 - share, count), repeat=2):
                views.append(np.concatenate([corner * size, np.add(corner, share) * size]))
        return views

    def scan(self, image: FramePyramid, motion: FrameMotion, known: Sequence[np.ndarray]) -> list[Detection]:
        """The detections in this frame's views, best first. `known` holds the followed people's boxes."""
        self._frame += 1
        if image.is_thumbnail:
            return []
        views = self._tiles(image)
        if self._frame > 1:
            views = [views[self._frame % len(views)]]
            # While people are followed, their poses leave less time.
            if not known or self._frame % 3 == 0:
                blobs = motion_blobs(motion, known, self.blob_options)
                views += [image.view_around(blob, self.options.blob_view_scale) for blob in blobs[:1]]
        min_score = self.options.min_candidate_score
        found = [one for view in views for one in self.networks.detect_people(image, view, min_score)]
        return sorted(found, key=lambda one: -one.score)

    def look(self, image: FramePyramid, box: np.ndarray, scale: float) -> Detection:
        """Run the detector on a view around the box. The score is 0 if it finds nobody there."""
        options, view = self.options, image.view_around(box, scale)
        found = self.networks.detect_people(image, view, options.min_look_score)
        return next(
            (one for one in found if box_iou(one.box, box) > options.min_look_iou), Detection(box, 0.0)
        )

    def _is_known(self, box: np.ndarray, known: Sequence[Figure]) -> bool:
        return any(
            box_iou(box, other.box) > self.options.max_known_iou
            or max(share_inside(box, other.box), share_inside(other.box, box)) > self.options.max_known_share
            for other in known
        )

    def _earlier_rejection(self, box: np.ndarray) -> _Rejection | None:
        threshold = self.options.min_rejection_iou
        return next((one for one in reversed(self._rejections) if box_iou(one.box, box) > threshold), None)

    def _is_due(self, box: np.ndarray, motion: FrameMotion) -> bool:
        options, earlier = self.options, self._earlier_rejection(box)
        pause = options.moving_rejection_frames if self.is_moving(motion, box) else options.rejection_frames
        return earlier is None or self._frame - earlier.frame >= pause

    def newcomers(
        self,
        image: FramePyramid,
        motion: FrameMotion,
        detections: Sequence[Detection],
        known: Sequence[Figure],
    ) -> Iterator[Figure]:
        """The people who are not among the known, from the detections of `scan`."""
        options, known = self.options, list(known)
        memory = 3 * options.rejection_frames
        self._rejections = [one for one in self._rejections if self._frame - one.frame < memory]
        candidates = (
            one for one in detections if not self._is_known(one.box, known) and self._is_due(one.box, motion)
        )
        count = options.first_frame_candidates if self._frame == 1 else options.frame_candidates
        for candidate in itertools.islice(candidates, count):
            if figure := self._examined(image, motion, candidate, known):
                known.append(figure)
                yield figure
        if not any(one.pose for one in known) and (figure := self._close_up(image, motion, known)):
            yield figure

    def _examined(
        self, image: FramePyramid, motion: FrameMotion, candidate: Detection, known: Sequence[Figure]
    ) -> Figure | None:
        """Weigh the detector's score in several views, the pose network's opinion, and movement."""
        options, looks = self.options, [candidate]
        looks += [self.look(image, candidate.box, scale) for scale in options.look_scales]
        scores = [one.score for one in looks]
        box, score = np.average([one.box for one in looks], 0, scores), float(np.mean(scores))
        has_moved, count = self.is_moving(motion, box), 1
        if not has_moved and (earlier := self._earlier_rejection(candidate.box)):
            # Or a thing that nearly passes would do so some day, by chance.
            count += earlier.looks
            score = earlier.mean_score + (score - earlier.mean_score) / count
        if score > options.min_score_with_clear_pose and not self._is_known(box, known):
            pose = self.poses.in_box(image, box, [one.pose for one in known if one.pose])
            evidence = score + options.pose_bonus * bool(pose) + options.motion_bonus * has_moved
            is_person = evidence > options.min_evidence
            if pose and self.is_clear(image, pose, has_moved=is_person and has_moved):
                return Figure(image.clipped(pose.box), pose)
            if is_person:
                return Figure(box, None)
        self._rejections.append(_Rejection(candidate.box, self._frame, score, count))
        return None

    def _close_up(self, image: FramePyramid, motion: FrameMotion, known: Sequence[Figure]) -> Figure | None:
        """Seek someone whom the person detector is weak on: who fills the frame, lies, or is drawn."""
        options, takes_figures = self.options, self._takes_figures(image)
        whole = Region(image.width / 2, image.height / 2, options.whole_frame_scale * max(image.box))
        regions = []
        if takes_figures:
            regions.append(
                whole if self._frame % 2 else whole._replace(side=options.close_view_scale * whole.side)
            )
            regions += map(Region.around_box, motion_blobs(motion, [], self.blob_options))
        turns = _QUARTER_TURNS if self._frame == 1 else [_QUARTER_TURNS[self._frame % len(_QUARTER_TURNS)]]
        bodies = (
            body
            for turn in turns
            for body in self.poses.bodies(image, whole._replace(angle=turn * np.pi / 2))[:1]
        )
        for region in itertools.chain(regions, bodies):
            pose = self.poses.fitted(image, region)
            if pose is None or not self.is_clear(image, pose):
                continue
            box = image.clipped(pose.box)
            if (
                takes_figures
                or self.look(image, box, options.look_scales[0]).score > options.min_score_with_clear_pose
            ):
                return Figure(box, pose)
        return None
