"""Results show themselves in a notebook, and a type checker follows `if result.verified`."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data

import anyview
from anyview.action import Prediction, Segment

PROGRAM = """
import anyview

def takes_any_alignment(fit: anyview.Alignment) -> None: ...

fit = anyview.align("a.jpg", "b.jpg")
takes_any_alignment(fit)
fit.matrix.shape  # wrong
if fit.verified:
    print(fit.matrix.shape, fit.error + 1, fit.transform.upper())
else:
    print(fit.reason.upper())
print(anyview.load_alignment("fit.json").matrix.shape)

result = anyview.match("a.jpg", "b.jpg")
result.zoom + 1  # wrong
if result.verified:
    print(result.matrix.shape, result.rotation + result.zoom)

for location in anyview.locate("run", "new.jpg"):
    if location.located:
        print(location.centre.shape, location.rotation.shape)
"""


def shown(result):
    return np.asarray(Image.open(io.BytesIO(result._repr_png_())).convert("RGB")).astype(int)


def test_a_type_checker_lets_only_verified_results_be_read(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    # Other libraries' types take most of the time, and say nothing about ours.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\n[mypy-torch.*,lightning.*,transformers.*,matplotlib.*,scipy.*]\nfollow_imports = skip\n"
    )
    command = [sys.executable, "-m", "mypy", "program.py"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
    faulted = [int(line.split(":")[1]) for line in lines if line.startswith("program.py") and "error" in line]
    assert faulted == [number for number, line in enumerate(PROGRAM.split("\n"), 1) if "# wrong" in line]


def test_a_match_shows_its_lines_in_colour_and_a_failure_shows_none(photo):
    def coloured_share(result):
        return (np.ptp(shown(result), axis=2) > 100).mean()

    assert coloured_share(anyview.match(photo, np.rot90(photo))) > 0.01
    assert coloured_share(anyview.match(photo, data.camera(), effort="fast")) == 0
    assert coloured_share(anyview.extract(photo)) > 0.01


def test_an_alignment_shows_an_overlay_that_is_grey_where_it_fits(photo, tmp_path):
    fit = anyview.align(np.rot90(photo[50:350, 100:500]), photo)
    inside = shown(fit)[60:280, 100:400]
    assert np.median(np.ptp(inside, axis=2)) < 6
    small = np.asarray(Image.fromarray(photo).convert("L").resize(shown(fit).shape[1::-1]))
    assert np.corrcoef(inside[..., 1].ravel(), small[60:280, 100:400].ravel())[0, 1] > 0.95
    fit.save(tmp_path / "fit.json")
    assert anyview.load_alignment(tmp_path / "fit.json")._repr_png_() is None


def test_images_and_mosaics_show_their_pixels_and_a_stack_its_shifts(photo):
    np.testing.assert_array_equal(shown(anyview.open_image(photo)), photo)
    assert np.abs(shown(anyview.mosaic([photo[:, :400], photo[:, 200:]]))[:400, :600] - photo).mean() < 2
    plot = shown(anyview.stack([photo[:300, shift : shift + 400] for shift in (0, 5, 9)]))
    assert (np.ptp(plot, axis=2) > 100).any()


def test_a_timeline_takes_labels_as_text():
    label = r"$\unknown{$"
    timeline = [Segment(start=1, end=2, label=label, probability=0.9, person=1)]
    assert shown(Prediction(label=label, probabilities={label: 0.9}, timeline=timeline)).std() > 10
