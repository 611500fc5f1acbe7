"""Saved alignments: all that is written is read, and damage is refused by name."""

import json
import math

import numpy as np
import pytest

import anyview
from anyview.registration.geometry.spline import DisplacementField

FIRST_VERSION = {
    "format": "anyview-alignment",
    "version": 1,
    "matrix": [[1, 0, 5], [0, 1, -2], [0, 0, 1]],
    "transform": "translation",
    "error": 0.1,
    "support": 1.0,
    "mirrored": False,
    "shift_metres": None,
    "warnings": [],
    "moving_size": [600, 400],
    "fixed": {"size": [3000, 2000], "crs": None, "geotransform": None, "pixel_size": None},
    "zoom": 1.0,
}
ZEROS = np.zeros((5, 5, 2))
DAMAGE = [
    ("matrix", {"matrix": [[1, 0], [0, 1]]}),
    ("matrix", {"matrix": [[1, 0, 0], [0, 1], [0, 0, 1]]}),
    ("matrix", {"matrix": [[1, 0, math.nan], [0, 1, 0], [0, 0, 1]]}),
    ("matrix", {"matrix": [["1", 0, 0], [0, 1, 0], [0, 0, 1]]}),
    ("matrix", {"matrix": [[1, 0, 10**400], [0, 1, 0], [0, 0, 1]]}),
    ("singular", {"matrix": [[1, 2, 3], [0.1, 0.2, 0.3], [0, 0, 1]]}),
    ("singular", {"matrix": np.zeros((3, 3))}),
    ("zoom", {"zoom": 1e-300}),
    ("zoom", {"zoom": math.nan}),
    ("moving_size", {"moving_size": None}),
    ("moving_size", {"moving_size": [600, 400, 3]}),
    ("fixed", {"fixed": [600, 400]}),
    ("fixed.size", {"fixed": {"size": [10.5, 10]}}),
    ("limit", {"fixed": {"size": [10**6, 10**6]}}),
    ("limit", {"fixed": {"size": [10**10, 1]}}),
    ("CRS", {"fixed": {"size": [9, 9], "crs": 4326}}),
    ("georeferencing", {"fixed": {"size": [9, 9], "geotransform": [1, 2]}}),
    ("pixel size", {"fixed": {"size": [9, 9], "pixel_size": [0, 1]}}),
    ("field", {"transform": "elastic"}),
    ("nodes", {"field": {"spacing": 5, "nodes": [1, 2, 3]}}),
    ("nodes", {"field": {"spacing": 5, "nodes": ZEROS[:1]}}),
    ("nodes", {"field": {"spacing": 5, "nodes": ZEROS + math.inf}}),
    ("spacing", {"field": {"spacing": 0, "nodes": ZEROS}}),
    ("folds", {"field": {"spacing": 5, "nodes": ZEROS - 9 * np.arange(5)[:, None]}}),
    ("transform", {"transform": ["rigid"]}),
    ("error", {"error": "small"}),
    ("warnings", {"warnings": 3}),
    ("newer anyview", {"version": 99}),
]


@pytest.fixture
def saved(tmp_path):
    def save(**changes):
        (tmp_path / "fit.json").write_text(json.dumps(FIRST_VERSION | changes, default=np.ndarray.tolist))
        return tmp_path / "fit.json"

    return save


@pytest.mark.parametrize(("cause", "changes"), DAMAGE)
def test_damage_is_refused_by_name(saved, cause, changes):
    with pytest.raises(anyview.AnyviewError, match=rf"fit\.json: .*{cause}"):
        anyview.load_alignment(saved(**changes))


def test_deep_json_is_refused(tmp_path):
    (tmp_path / "fit.json").write_text("[" * 200_000)
    with pytest.raises(anyview.AnyviewError, match="nested too deeply"):
        anyview.load_alignment(tmp_path / "fit.json")


def test_a_fine_elastic_field_is_read_back(saved, tmp_path):
    field = DisplacementField(6.0, np.random.default_rng(0).normal(0, 0.05, (510, 510, 2)))
    fields = vars(anyview.load_alignment(saved())) | {"transform": "elastic", "displacements": field}
    anyview.Alignment(**fields).save(tmp_path / "fine.json")
    assert (tmp_path / "fine.json").stat().st_size > 11e6
    np.testing.assert_array_equal(
        anyview.load_alignment(tmp_path / "fine.json").displacements.nodes, field.nodes
    )


def test_points_far_outside_the_image_are_moved_with_a_warning(saved, tmp_path, caplog):
    fit = anyview.load_alignment(saved())
    (tmp_path / "in.csv").write_text("x,y\n-3,402\n2500,1500\n")
    assert fit.warp_table(tmp_path / "in.csv", tmp_path / "out.csv", inverse=True) == 2
    assert not caplog.messages
    fit.warp_table(tmp_path / "in.csv", tmp_path / "out.csv")
    assert "1 of 2 points lie far outside the moving picture, of 600x400" in caplog.text
    moved = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(moved, [[2, 400], [2505, 1498]])
