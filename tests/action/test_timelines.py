from types import SimpleNamespace

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.models.model import Verdict
from anyview.action.people.sightings import SIGHTING, TrackedFrame
from anyview.action.timelines import Timeline
from anyview.action.training.batches import held_out_by
from anyview.action.windows import person_spans

CHANCES = {1: [0.9, 0.1], 2: [0.1, 0.9], 3: [0.5, 0.5]}


def watched(stays, seconds, clip_limit=0):
    """`stays` has each person's start, end and size. The stand-in model knows them by their joints' depth."""
    pose = SimpleNamespace(architecture=SimpleNamespace(input="pose", frames=4, cropped=False))

    def judge(samples):
        chances = np.array(CHANCES[round(samples[0][..., 2].mean())])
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
                row["pixels"], row["crop"] = np.arange(66).reshape(33, 2), stays[person][2]
            yield TrackedFrame(tenth / 10, (tenth + 1) / 10, None, people)

    timeline = Timeline(["sit", "wave"], False)
    spans = person_spans(SimpleNamespace(_networks=[pose], _judge=judge), frames(), 3, clip_limit)
    segments = [
        (one.start, one.end, one.label, one.person) for span in spans for one in timeline.extend(span)
    ]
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


def test_every_clip_is_held_out_once_with_its_subjects_other_takes():
    clips = [
        Clip(f"{label}{subject}{take}", (label,), None, subject)
        for label in "ab"
        for subject in "pqr"
        for take in "12"
    ]
    held = held_out_by([*clips, Clip("only", ("c",))], 5, 0)
    assert held.sum(0).tolist() == [1] * 12 + [0]
    np.testing.assert_array_equal(held[:, 0:12:2], held[:, 1:12:2])
