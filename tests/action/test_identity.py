import numpy as np
import pytest

from anyview.action.people.options import FollowingOptions
from anyview.action.people.regions import FramePyramid, Region
from anyview.action.people.search import Figure
from anyview.action.people.tracking.identity import (
    FollowedFrame,
    Person,
    box_colours,
    mend_swaps,
    strayed_since,
)

RED, BLUE = (200, 30, 30), (30, 30, 200)


def followed(clothes, paths, bodies_of):
    """The people and the frames. `bodies_of(number)` says which body each one's track is on, if any."""
    people, recent, is_mended = [], [], False
    for number, places in enumerate(zip(*paths, strict=True)):
        pixels = np.full((120, 320, 3), 128, np.uint8)
        for x, colour in zip(places, clothes, strict=True):
            pixels[10:110, x : x + 40] = colour
        image = FramePyramid(pixels)
        figures = [Figure(np.array([x, 10.0, x + 40, 110]), None) for x in places]
        people = people or [
            Person(one, Region.around_box(one.box), box_colours(image, one.box), 0, None) for one in figures
        ]
        frame = FollowedFrame(number, number / 10, pixels, image, np.zeros(2), {}, False)
        for person, body in zip(people[::-1] if is_mended else people, bodies_of(number), strict=True):
            if body is not None:
                person.figure = frame.figures[person] = figures[body]
        recent.append(frame)
        before = people[0].figure
        mend_swaps(recent, people, FollowingOptions())
        is_mended ^= people[0].figure is not before
    return people, recent


def follow(*scene):
    """The x of each person's figures."""
    people, recent = followed(*scene)
    return [[one.figures[person].box[0] for one in recent if person in one.figures] for person in people]


CROSSING = list(range(0, 260, 20)), list(range(240, -20, -20))


def test_tracks_that_leave_a_crossing_on_the_wrong_bodies_are_exchanged_back_to_it():
    assert follow((RED, BLUE), CROSSING, lambda number: (0, 1) if number <= 6 else (1, 0)) == list(CROSSING)


def test_a_track_that_takes_over_the_body_of_someone_who_was_lost_gives_it_back():
    first, second = follow((RED, BLUE), CROSSING, lambda number: (0, 1) if number <= 6 else (None, 0))
    assert (first, second) == (CROSSING[0], CROSSING[1][:7])


@pytest.mark.parametrize("clothes", [(RED, BLUE), (RED, RED)])
def test_tracks_that_are_right_are_left_alone(clothes):
    assert follow(clothes, CROSSING, lambda number: (0, 1)) == list(CROSSING)


def test_a_track_that_clings_to_someone_else_is_claimed_by_a_newcomer_in_its_colours():
    (red, blue), recent = followed((RED, BLUE), CROSSING, lambda number: (0, 1) if number <= 6 else (1, 1))
    # In frame 6, the blue body hides the red one.
    assert strayed_since(recent, red, red.colours, FollowingOptions()) == 6
    assert strayed_since(recent, red, blue.colours, FollowingOptions()) is None
    assert strayed_since(recent, blue, blue.colours, FollowingOptions()) is None
