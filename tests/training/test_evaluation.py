import json

import numpy as np
import pytest
from PIL import Image
from scenes import similarity, transfer, warped

from anyview import AnyviewError
from anyview.media.sequences import read_homography
from anyview.training.evaluation import changed_view, pck


@pytest.fixture
def sequences(photo, tmp_path):
    truth = similarity(photo, 20, 1.1)
    for folder, prefix, name in [("v_cup", "", "H_1_2"), ("oxford/cup", "img", "H1to2p")]:
        (tmp_path / folder).mkdir(parents=True)
        Image.fromarray(photo).save(tmp_path / folder / f"{prefix}1.ppm")
        Image.fromarray(warped(photo, truth)).save(tmp_path / folder / f"{prefix}2.ppm")
        np.savetxt(tmp_path / folder / name, truth)
    return tmp_path


def test_both_layouts_are_scored_with_and_without_a_change(run, sequences):
    plain = json.loads(run("evaluate", sequences, "--json")[1])
    assert [pair["name"] for pair in plain["pairs"]] == ["oxford/cup 1-2", "v_cup 1-2"]
    assert 0.4 < plain["pck"]["1"] < plain["pck"]["5"]
    assert plain["homography"] == {"1": 1, "3": 1, "5": 1}
    changed = json.loads(run("evaluate", sequences, "--json", "--rotation", "0:360", "--zoom", "2")[1])
    assert 0.1 < changed["pck"]["5"] < plain["pck"]["5"]
    assert changed["homography"]["3"] == 1


def test_a_wrong_truth_scores_nothing(run, sequences):
    np.savetxt(sequences / "v_cup/H_1_2", [[1, 0, 90], [0, 1, 90], [0, 0, 1]])
    _, out, _ = run("evaluate", sequences / "v_cup")
    assert "Homography accuracy: 0.0% at 1 px, 0.0% at 3 px, 0.0% at 5 px" in out


def test_pck_counts_nearest_descriptors_by_their_distance():
    points1 = np.array([[0.5, 0], [0, 1.5], [4, 0], [9, 9]])
    assert pck(np.zeros((4, 2)), np.eye(4), points1, np.eye(4)).tolist() == [0.25, 0.5, 0.75]


def test_a_changed_view_knows_where_its_pixels_went():
    y, x = np.indices((90, 120))
    view, change = changed_view(np.exp(-((x - 70) ** 2 + (y - 30) ** 2) / 50).astype(np.float32), 130, 2.5)
    weights = view[..., 0] * view[..., 1]
    centre = (np.indices(weights.shape)[::-1] * weights).sum((1, 2)) / weights.sum()
    np.testing.assert_allclose(centre, transfer(change, np.array([[70, 30]]))[0], atol=0.1)


def test_homographies_read_as_they_are_saved(tmp_path):
    (tmp_path / "H").write_bytes(b"\xef\xbb\xbf  1e0\t0 0 \r\n0 1 0\r\n\r\n0 0 1")
    np.testing.assert_array_equal(read_homography(tmp_path / "H"), np.eye(3))
    for text in ("1 0 0 0 1 0", "1,5 0 0 0 1 0 0 0 1", "0 " * 9, "nan " * 9):
        (tmp_path / "H").write_text(text)
        with pytest.raises(AnyviewError, match="H: not"):
            read_homography(tmp_path / "H")


def test_bad_folders_and_options_name_the_cause(run, sequences):
    (sequences / "v_cup/2.ppm").unlink()
    (sequences / "empty").mkdir()
    for arguments, cause in [
        ([sequences], "one picture named 2"),
        ([sequences / "empty"], "H_1_2"),
        ([sequences, "--zoom", "0.5"], "at least 1"),
        ([sequences, "--rotation", "left"], "give a number"),
    ]:
        status, _, err = run("evaluate", *arguments)
        assert status == 2
        assert cause in err
