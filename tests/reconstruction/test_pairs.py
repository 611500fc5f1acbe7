import pytest
from rooms import view

import anyview
from anyview.viewgraph.pairs.lists import read_pair_list

NAMES = ["a.jpg", "b.jpg", "day 1/é.jpg"]


def test_a_sequence_is_in_the_order_of_its_numbers(cached):
    photos, out = cached
    for index in range(5):
        (photos / f"{index}.png").rename(photos / f"{index + 8}.png")
    result = anyview.collect(photos, out, pairs="sequential", neighbours=1, workers=2)
    assert list(result.pairs) == [(f"{index}.png", f"{index + 1}.png") for index in range(8, 12)]


def test_retrieval_pairs_photos_of_one_scene_however_rotated(cached):
    photos, out = cached
    for index in range(3):
        other = view(index, ("camera", "gravel", "immunohistochemistry"))
        other.rotate(90 * index, expand=True).save(photos / f"{index}-other.png")
    result = anyview.collect(photos, out, pairs="retrieval", neighbours=2, workers=2)
    assert all(result.pairs.values())
    assert [len(group) for group in result.groups] == [5, 3]


def test_a_users_list_is_followed(copies, tmp_path):
    (tmp_path / "list").write_text("3.png 1.png\n1.png 3.png\n")
    result = anyview.collect(*copies, pairs=tmp_path / "list", workers=2)
    assert list(result.pairs) == [("1.png", "3.png")]
    assert result.left_out["0.png"] == "in no pair"


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg day 1/é.jpg",
        "\ufeff# mine\r\n\r\n  a.jpg\tday 1\\é.jpg  \r\n",
        '"./a.jpg","day 1/e\u0301.jpg",\n,,\n',
        "a.jpg;day 1/é.jpg\n",
    ],
)
def test_lists_are_read_as_people_save_them(text, tmp_path):
    (tmp_path / "list").write_bytes(text.encode())
    assert read_pair_list(tmp_path / "list", NAMES) == [("a.jpg", "day 1/é.jpg")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"a.jpg b.jpg\na.jpg c.jpg", "line 2"), (b"\n", "no pairs"), ("a.jpg b.jpg".encode("utf-16"), "UTF-8")],
)
def test_bad_lists_name_the_cause(content, cause, tmp_path):
    (tmp_path / "list").write_bytes(content)
    with pytest.raises(anyview.AnyviewError, match=cause):
        read_pair_list(tmp_path / "list", NAMES)
