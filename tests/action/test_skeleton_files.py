import numpy as np
import pytest

import anyview
from anyview.media.video import read_skeletons

RNG = np.random.default_rng(0)
BODY = RNG.normal(size=(25, 3)) * (0.2, 1, 0.2)


def acting(axis, frames=15):
    joints = BODY + RNG.normal(0, 0.01, (frames, 25, 3))
    joints[:, :3, axis] += np.linspace(0, 1, frames)[:, None]
    return joints


def ntu_text(people):
    lines = [len(people[0])]
    for frame in range(len(people[0])):
        lines.append(len(people))
        for body, joints in list(enumerate(people))[:: 1 - 2 * (frame % 2)]:  # the sensor keeps no order
            lines += [f"720575940379311{body} 0 1 1 1 1 0 0.02 0.05 2", 25]
            lines += [f"{x} {y} {z} 1 2 3 4 0 0 0 0 2" for x, y, z in joints[frame]]
    return "\r\n".join(map(str, lines))


def test_two_people_come_the_same_from_every_layout(tmp_path):
    actor, idle = acting(0), np.tile(BODY + 2, (15, 1, 1))
    (tmp_path / "a.skeleton").write_text(ntu_text([idle, actor]))
    padded = np.stack([idle, actor, np.zeros_like(actor)])
    for source in (tmp_path / "a.skeleton", padded, padded.swapaxes(0, 1)):
        np.testing.assert_allclose(read_skeletons(source)[1], [actor, idle])


def test_an_array_with_its_coordinates_first_is_refused():
    with pytest.raises(anyview.AnyviewError, match="ST-GCN"):
        read_skeletons(np.stack([acting(0), acting(1)]).transpose(3, 1, 2, 0))


def test_a_cut_skeleton_file_is_named(tmp_path):
    text = ntu_text([acting(0)])
    for end in RNG.integers(0, len(text) - 100, 20):
        (tmp_path / "a.skeleton").write_text(text[:end])
        with pytest.raises(anyview.AnyviewError, match=r"a\.skeleton: not a whole"):
            read_skeletons(tmp_path / "a.skeleton")


def test_a_missing_joint_moves_on_with_the_body():
    walking = BODY + np.linspace(0, 5, 15)[:, None, None] * (1, 0, 0)
    gapped = walking.copy()
    gapped[8:, :4] = gapped[3] = np.nan
    np.testing.assert_allclose(read_skeletons(gapped)[1][0], walking, atol=0.01)


def test_joints_written_as_zeros_are_missing_but_a_root_at_the_origin_is_not():
    pixels, is_lost = 100 * acting(0)[..., :2] + 400, RNG.random((15, 25, 1)) < 0.2
    is_lost[:, 4] = True
    as_zeros, as_nan = (read_skeletons(np.where(is_lost, value, pixels))[1] for value in (0, np.nan))
    np.testing.assert_array_equal(as_zeros, as_nan)
    joints = np.add(acting(0), (0, 0.4, 0))
    joints[:, 7] = 0
    np.testing.assert_array_equal(read_skeletons(joints)[1][0], joints)


@pytest.mark.parametrize("layout", ["flat", "pairs"])
def test_flat_and_paired_skeletons_train_and_predict(run, tmp_path, layout):
    def clip(axis):
        joints = acting(axis)
        joints[RNG.random((15, 25)) < 0.1] = np.nan
        return (
            joints[..., :2]
            if layout == "flat"
            else np.stack([joints, np.tile(BODY + np.array([2, 0, 0]), (15, 1, 1))], 1)
        )

    for axis, label in enumerate(["reach", "lift"]):
        (tmp_path / "set" / label).mkdir(parents=True)
        for take in range(4):
            np.save(tmp_path / "set" / label / f"{take}.npy", clip(axis))
    (tmp_path / "set/lift/empty.skeleton").write_text("2\n0\n0\n")
    status, _, err = run("action", "train", tmp_path / "set", "--out", tmp_path / "m", "--steps", 80)
    assert (status, "empty.skeleton: shows nobody" in err) == (0, True)
    sources = clip(0), clip(1), np.full((9, 25, 3), np.nan)
    assert [anyview.action.predict(tmp_path / "m", one).label for one in sources] == [
        "reach",
        "lift",
        "nobody",
    ]
