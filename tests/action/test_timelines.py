from types import SimpleNamespace

import numpy as np

from anyview.action.models.model import Verdict
from anyview.action.people.sightings import SIGHTING, TrackedFrame
from anyview.action.timelines import Timeline
from anyview.action.windows import person_spans

CHANCES = {1: [0.9, 0.1], 2: [0.1, 0.9], 3: [0.5, 0.5]}


def watched(stays, seconds, clip_limit=0):
    """`stays` has each person's start, end and size. The stand-in model knows them by their joints' depth."""

    def judge(track, _):
        chances = np.array(CHANCES[round(track["joints"].mean())])
        return Verdict(chances, bool(chances.max() > 0.6))

    def frames():
        for tenth in range(10 * seconds):
            here = [person for person, (start, end, _) in stays.items() if start <= tenth / 10 < end]
            people = np.zeros(len(here), SIGHTING)
            for row, person in zip(people, here, strict=True):
                row["start"], row["end"], row["person"], row["joints"] = (
                    tenth / 10,
                    (tenth + 1) / 10,
                    person,
                    person,
                )
                row["box"][2:] = stays[person][2]
            yield TrackedFrame(tenth / 10, (tenth + 1) / 10, None, people)

    timeline = Timeline(["sit", "wave"], False, 0.6)
    spans = person_spans(SimpleNamespace(_crop_size=None, _judge_track=judge), frames(), 3, clip_limit)
    changes = [timeline.extend(span) for span in spans]
    segments = [
        (one.start, one.end, one.label, one.person) for step in changes for one in step.ended + step.closed
    ]
    assert sorted(one.start for step in changes for one in step.begun) == sorted(one[0] for one in segments)
    return timeline.overall()[0], sorted(segments)


def test_each_person_has_a_timeline_and_gaps_are_nobody():
    assert watched({1: (2, 12, 50), 2: (5, 9, 50), 3: (15, 19, 50)}, 22) == (
        "sit",
        [
            (0, 2, "nobody", None),
            (2, 12, "sit", 1),
            (5, 9, "wave", 2),
            (12, 15, "nobody", None),
            (15, 19, "unknown", 3),
            (19, 22, "nobody", None),
        ],
    )


def test_a_glimpse_is_too_short_to_show_an_action():
    assert watched({1: (4, 4.5, 50)}, 9)[0] == "unknown"


def test_a_clip_takes_the_label_of_its_largest_person():
    assert watched({1: (0, 3, 20), 2: (0.5, 3, 90)}, 3, clip_limit=4) == (
        "wave",
        [(0, 3, "sit", 1), (0, 3, "wave", 2)],
    )
