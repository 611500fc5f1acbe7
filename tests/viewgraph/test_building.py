import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import anyview
from anyview.viewgraph import AllPairs, FolderStore, Processes, Retrieval, Screening, build_view_graph

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["h5py", "loky", "pycolmap", "distributed", "jinja2", "pyproj"]))
from anyview.viewgraph import build_view_graph
print(build_view_graph(sys.argv[1], max_keypoints=300).groups())
"""


def named_groups(graph):
    return [[graph.images[index].name for index in group] for group in graph.groups()]


@pytest.mark.parametrize("pairs", [Retrieval(1), Screening(partners=2), AllPairs()])
def test_each_selector_finds_the_two_scenes(pairs, views):
    graph = build_view_graph(views, pairs, max_keypoints=500)
    assert named_groups(graph) == [["a0", "a1", "a2"], ["b0", "b1"]]


def test_a_link_holds_the_keypoints_and_the_matrix_between_them(photo):
    graph = build_view_graph([photo[:300, :400], photo[20:320, 50:450]], max_keypoints=500)
    link = graph.link((0, 1))
    points0, points1 = (graph.images[side].read("keypoints")[link.rows[f"index{side}"]] for side in (0, 1))
    assert len(link.rows) == graph.counts[0, 1] > 100
    np.testing.assert_allclose(np.median(points0 - points1, axis=0), (50, 20), atol=0.1)
    np.testing.assert_allclose(link.matrix[:2, 2] / link.matrix[2, 2], (-50, -20), atol=0.2)


def test_processes_fill_either_store(views, tmp_path):
    with FolderStore(tmp_path) as folder:
        for store in (None, folder):
            graph = build_view_graph(views, Retrieval(1), store, Processes(2), max_keypoints=500)
            assert named_groups(graph) == [["a0", "a1", "a2"], ["b0", "b1"]]


def test_it_needs_no_extra(views, tmp_path):
    for name in ("a0", "a1"):
        views[name].save(tmp_path / f"{name}.png")
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, tmp_path], capture_output=True, text=True)
    assert done.stdout == "[[0, 1]]\n", done.stderr


def test_unusable_images_are_named_and_the_rest_matched(views, tmp_path):
    (tmp_path / "text.png").write_text("not an image")
    bad = {"text": tmp_path / "text.png", "gone": tmp_path / "gone.png", "blank": Image.new("L", (80, 80))}
    graph = build_view_graph(bad | {name: views[name] for name in ("a0", "a1")}, max_keypoints=300)
    assert named_groups(graph) == [["a0", "a1"]]
    assert graph.left_out().keys() == bad.keys()
    assert graph.skipped["blank"] == "has too little detail (0 keypoints)"
    assert build_view_graph([]).groups() == []
    with pytest.raises(anyview.AnyviewError, match="twice"):
        build_view_graph([tmp_path / "text.png"] * 2)
