import numpy as np
import pytest

from anyview.action.people.networks import Pose
from anyview.action.people.options import EdgeOptions
from anyview.action.people.regions import Region
from anyview.action.people.search import Figure
from anyview.action.people.tracking.edges import EdgeCheck

FRAME = np.array([0, 0, 640, 480])
EDGE, MIDDLE = np.array([0, 100, 80, 400]), np.array([200, 100, 300, 400])
CLEAR, WEAK = 0.7, 0.35


@pytest.mark.parametrize(
    ("steps", "is_new", "kept"),
    [
        ([(EDGE, WEAK, 300), (MIDDLE, WEAK, 300), (MIDDLE, CLEAR, 400)], True, [False, False, True]),
        ([(MIDDLE, CLEAR, 400), (EDGE, WEAK, 380), (EDGE, WEAK, 150)], True, [True, True, False]),
        ([(EDGE, WEAK, 300), (EDGE, CLEAR, 400)], False, [True, True]),
        ([(EDGE, WEAK, 300), (MIDDLE, WEAK, 300)], True, [True, True]),
        ([(MIDDLE, CLEAR, 400), (MIDDLE, WEAK, 200)], True, [True, True]),
    ],
    ids=["comes in", "goes out", "lies there from the start", "is never clear", "falls"],
)
def test_only_weak_poses_on_the_way_in_or_out_are_doubted(steps, is_new, kept):
    figures = [
        Figure(box, Pose(None, None, None, 1, sharpness, None, Region(0, 0, side)))
        for box, sharpness, side in steps
    ]
    check = EdgeCheck(EdgeOptions(), may_be_entering=is_new)
    assert [bool(check.checked(one, figures[n + 1 :], FRAME).pose) for n, one in enumerate(figures)] == kept
