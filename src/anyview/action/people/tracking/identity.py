"""Who is who: each person's state, the colours of their clothes, and mending numbers that were swapped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from anyview.action.people.networks import Pose
from anyview.action.people.options import FollowingOptions
from anyview.action.people.regions import FramePyramid, Region, share_inside
from anyview.action.people.search import Figure
from anyview.action.people.tracking.edges import EdgeCheck

_COLOUR_PATCH = 24  # pixels a side, of which the middle half counts
_COLOUR_BINS = 4  # in each channel
_WHEREABOUTS = "figure", "region", "confirmed_at", "posed_at", "hidden_at"  # the fields that follow a body


@dataclass(eq=False)
class Person:
    """Someone who is followed. The times are numbers of frames."""

    figure: Figure  # the latest
    region: Region  # in which to look for their pose next
    colours: np.ndarray
    confirmed_at: int  # when the detector, or a test of the pose, last showed them to be there
    posed_at: int | None  # when their pose was last sure, if ever
    has_moved: bool = False
    hidden_at: int | None = None
    number: int | None = None  # given when they first appear in a result
    edge_check: EdgeCheck | None = None  # likewise
    met_at: dict["Person", int] = field(default_factory=dict)  # when their box last overlapped each other's

    @property
    def seen_at(self) -> int:
        return max(self.confirmed_at, self.posed_at or 0)


class FollowedFrame(NamedTuple):
    number: int
    end: float  # seconds
    pixels: np.ndarray  # as they came
    image: FramePyramid  # with its exposure corrected
    camera: np.ndarray  # how far the background has shifted since the first frame, in pixels
    figures: dict[Person, Figure]
    has_motion: bool  # against the background; sought only in thumbnails

    def poses(self) -> list[Pose]:
        return [figure.pose for figure in self.figures.values() if figure.pose]

    def other_boxes(self, person: Person) -> list[np.ndarray]:
        return [figure.box for other, figure in self.figures.items() if other is not person]


def box_colours(image: FramePyramid, box: np.ndarray) -> np.ndarray:
    """A coarse RGB histogram of the middle of the box."""
    middle = slice(_COLOUR_PATCH // 4, 3 * _COLOUR_PATCH // 4)
    patch = image.stretched(box, _COLOUR_PATCH)[middle, middle]
    counts = cv2.calcHist([patch], [0, 1, 2], None, [_COLOUR_BINS] * 3, [0, 256] * 3).ravel()
    return counts / counts.sum()


def colour_similarity(colours0: np.ndarray, colours1: np.ndarray) -> float:
    return float(np.sqrt(colours0 * colours1).sum())


def strayed_since(
    recent: Sequence[FollowedFrame], person: Person, colours: np.ndarray, options: FollowingOptions
) -> int | None:
    """The frame since which a track has clung to someone it met, if a newcomer's `colours` fit it better."""
    if not person.met_at:
        return None
    max_stray_similarity = colour_similarity(colours, person.colours) - options.min_exchange_gain
    since = None
    for frame in reversed(recent):
        if (figure := frame.figures.get(person)) is None:
            break
        if colour_similarity(box_colours(frame.image, figure.box), person.colours) > max_stray_similarity:
            break
        since = frame.number
    return since


def mend_swaps(recent: Sequence[FollowedFrame], people: Sequence[Person], options: FollowingOptions) -> None:
    """Where two people have met, and each track has left with the other's body, exchange them again."""
    frame = recent[-1]
    for person in people:
        person.met_at = {
            other: number
            for other, number in person.met_at.items()
            if other in people and frame.number - number < options.max_hidden_frames
        }
    for person in people:
        if person not in frame.figures:
            continue
        box = frame.figures[person].box
        for other, figure in frame.figures.items():
            if other is not person and share_inside(box, figure.box) > options.max_clear_overlap:
                person.met_at[other] = other.met_at[person] = frame.number
        for other, number in person.met_at.items():
            if number < frame.number and _exchange_gain(frame, person, other) > options.min_exchange_gain:
                _exchange(recent, person, other)
                break


def _exchange_gain(frame: FollowedFrame, first: Person, second: Person) -> float:
    """How much better each one's figure in the frame fits the other's colours than their own, on average."""
    gains = []
    for person, other in ((first, second), (second, first)):
        if figure := frame.figures.get(person):
            colours = box_colours(frame.image, figure.box)
            gains.append(
                colour_similarity(colours, other.colours) - colour_similarity(colours, person.colours)
            )
    return sum(gains) / max(len(gains), 1)


def _exchange(recent: Sequence[FollowedFrame], first: Person, second: Person) -> None:
    """Give each the other's body, now and back to the frame in which their colours last fitted."""
    for frame in reversed(recent):
        if _exchange_gain(frame, first, second) < 0:
            break
        swapped = {second: frame.figures.pop(first, None), first: frame.figures.pop(second, None)}
        frame.figures.update({person: figure for person, figure in swapped.items() if figure})
    for name in _WHEREABOUTS:
        value = getattr(first, name)
        setattr(first, name, getattr(second, name))
        setattr(second, name, value)
