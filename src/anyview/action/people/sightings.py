"""The people of each frame as rows of an array, numbered in the order in which they appear."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from anyview.action.people.networks import JOINTS, people_networks
from anyview.action.people.options import DEFAULT_OPTIONS, STRICT_PERSON_THRESHOLD, CropOptions, PeopleOptions
from anyview.action.people.regions import FramePyramid, Region, box_centre
from anyview.action.people.search import Figure
from anyview.action.people.tracking.following import Follower
from anyview.action.people.tracking.identity import Person
from anyview.media.video import Frame

# One person in one frame. Where the pose is unsure, `pixels` and `joints` are NaN, and `confidences` 0.
SIGHTING = np.dtype(
    [
        ("start", "f8"),  # seconds
        ("end", "f8"),
        ("person", "i4"),  # from 1
        ("box", "f4", 4),
        ("pixels", "f4", (JOINTS, 2)),  # this and the next two are those of `Pose`
        ("joints", "f4", (JOINTS, 3)),
        ("confidences", "f4", JOINTS),
        ("camera", "f4", 2),  # how far the background has shifted since the first frame, in pixels
        ("crop", "f4", 3),  # x, y and side of an upright square, steadied against the background
    ]
)


class TrackedFrame(NamedTuple):
    start: float  # seconds
    end: float
    image: FramePyramid | None  # None in saved tracks
    people: np.ndarray  # of SIGHTING


def has_pose(sightings: np.ndarray) -> np.ndarray:
    return np.isfinite(sightings["joints"][..., 0, 0])


class _SteadyCrop:
    """A square that follows an exponential moving average of a person's own, with a dead band.

    Squares are x, y and side, in the first frame's coordinates, so that a pan moves nobody.
    """

    def __init__(self, options: CropOptions) -> None:
        self.options = options
        self._smoothed = self._crop = np.empty(0)

    def update(self, figure: Figure, camera: np.ndarray) -> np.ndarray:
        """The crop in this frame's coordinates."""
        box, pose = figure.pose.box if figure.pose else figure.box, figure.pose
        square = np.append(box_centre(box) - camera, (pose.region if pose else Region.around_box(box)).side)
        if not self._crop.size:
            self._smoothed = self._crop = square
        self._smoothed = self._smoothed + self.options.gain * (square - self._smoothed)
        dead_band = self.options.dead_band_sides * self._smoothed[2]
        self._crop = np.clip(self._crop, self._smoothed - dead_band, self._smoothed + dead_band)
        return np.append(camera + self._crop[:2], self.options.sides * self._crop[2])


def track_people(
    frames: Iterable[Frame],
    person_threshold: float = STRICT_PERSON_THRESHOLD,
    options: PeopleOptions = DEFAULT_OPTIONS,
) -> Iterator[TrackedFrame]:
    """The people in each frame that is looked at. A still figure's pose must pass `person_threshold`."""
    follower, numbers, start = Follower(people_networks(), person_threshold, options), itertools.count(1), 0.0
    crops = WeakKeyDictionary[Person, _SteadyCrop]()
    for frame in follower.follow(frames):
        rows = np.zeros(len(frame.figures), SIGHTING)
        rows["start"], rows["end"], rows["camera"] = start, frame.end, frame.camera
        rows["pixels"] = rows["joints"] = np.nan
        for row, (person, figure) in zip(rows, frame.figures.items(), strict=True):
            person.number = person.number or next(numbers)
            row["person"], row["box"] = person.number, frame.image.clipped(figure.box)
            row["crop"] = crops.setdefault(person, _SteadyCrop(options.crop)).update(figure, frame.camera)
            if pose := figure.pose:
                row["pixels"], row["joints"], row["confidences"] = pose.pixels, pose.joints, pose.confidences
        yield TrackedFrame(start, frame.end, FramePyramid(frame.pixels), rows[rows["person"].argsort()])
        start = frame.end
