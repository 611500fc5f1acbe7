"""Seeded properties of the readers of typed files."""

import csv
from contextlib import suppress

import numpy as np
import pytest

from anyview import AnyviewError
from anyview.action.data.clip_list import read_clip_list
from anyview.media.sequences import read_homography
from anyview.media.tables.point_lists import move_points
from anyview.media.video.skeletons import read_skeletons
from anyview.reconstruction.georeference.control_points import read_control_points
from anyview.reconstruction.sfm.calibration import read_calibration
from anyview.viewgraph.pairs.lists import read_pair_list

READERS = {
    "clips.csv": ("path,label,start,end\na.mp4,up,1,0:02\nb.mp4,down,,\n", read_clip_list),
    "points.csv": ("id,x,y\n1,2.5,3\n2,4,5e1\n", lambda path: move_points(path, path.with_stem("out"), abs)),
    "pairs.txt": (
        "a.jpg b.jpg\nb.jpg c.jpg\n",
        lambda path: read_pair_list(path, ["a.jpg", "b.jpg", "c.jpg"]),
    ),
    "cameras.txt": (
        "# list\n1 OPENCV 640 480 500 501 320 240 0.1 0 0 0\n",
        lambda path: read_calibration(path, None),
    ),
    "gcp.txt": (
        "EPSG:32633\n"
        + "".join(f"50000{n} 520000{n * n} 9 1{n} 20 {name}.jpg p{n}\n" for n in range(3) for name in "ab"),
        lambda path: read_control_points(path, ["a.jpg", "b.jpg"]),
    ),
    "H_1_2": ("1 0 2\n0 1 3\n0 0 1\n", read_homography),
    "a.skeleton": ("2\n1\n7 0\n2\n1 2 3\n4 5 6\n1\n7 0\n2\n1 2 3\n4 5 7\n", read_skeletons),
}


@pytest.mark.parametrize("name", READERS)
def test_a_mistyped_file_is_read_or_refused_in_our_words(tmp_path, name):
    (text, read), rng = READERS[name], np.random.default_rng(0)
    (path := tmp_path / name).write_text(text)
    assert read(path) is not None
    for _ in range(200):
        typed = bytearray(text.encode())
        for place in rng.integers(0, len(typed) - 3, 3):
            typed[place : place + rng.integers(2)] = bytes(
                rng.choice(list(b',;:"\n\r\t -.e09\0\xe9'), rng.integers(3)).tolist()
            )
        path.write_bytes(typed)
        with suppress(AnyviewError):
            read(path)


@pytest.mark.parametrize("seed", range(12))
def test_any_spreadsheet_form_keeps_times_and_points(tmp_path, seed):
    rng = np.random.default_rng(seed)
    separator, mark = [(",", "."), (";", ","), ("\t", "."), ("\t", ",")][seed % 4]
    starts = rng.integers(0, 40_000, 5) / 4

    def typed(seconds):
        minutes, rest = divmod(seconds, 60)
        forms = (
            f"{seconds}",
            f"{minutes:.0f}:{rest:05.2f}",
            f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:05.2f}",
        )
        return forms[rng.integers(3)].replace(".", mark)

    rows = [["Path", "label ", "START", "end", "x", "Y"]]
    rows += [['a, "b".mp4', "up", typed(at), typed(at + 2), f"{at}".replace(".", mark), 3] for at in starts]
    order = rng.permutation(6)
    with (tmp_path / "a.csv").open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=str(rng.choice(["\n", "\r\n", "\r"])))
        writer.writerows([["Title"], [], *([row[n] for n in order] for row in rows)])
    clips, seen = read_clip_list(tmp_path / "a.csv"), []
    assert [(one.path.name, one.start, one.end) for one in clips] == [
        ('a, "b".mp4', at, at + 2) for at in starts
    ]
    move_points(tmp_path / "a.csv", tmp_path / "b.csv", lambda points: seen.append(points) or points)
    assert seen[0].tolist() == [[at, 3] for at in starts]
