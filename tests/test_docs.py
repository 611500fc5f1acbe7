"""The Python examples in the docs run as written."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from rooms import view
from tolerances import SAMPLING_ERROR

import anyview
from anyview.action.data.figures import draw_clip
from anyview.media.video import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

ONNX_PAGE = ROOT / "docs/onnx.md"


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) and p != ONNX_PAGE], ids=lambda p: p.name)
def test_examples_run(page, photo, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("a.jpg")
    Image.fromarray(np.rot90(photo)).save("b.jpg")
    if "clip.mp4" in examples(page):
        for path, action in [
            ("clip.mp4", "wave"),
            ("day.mp4", "kick"),
            ("clips/wave/0.mp4", "wave"),
            ("clips/kick/0.mp4", "kick"),
        ]:
            write_video(Path(path), draw_clip(action, "front", 0), 12)
        request.getfixturevalue("with_people_models")
    if '"photos"' in examples(page):
        Path("photos").mkdir()
        for index in range(3):
            view(index).save(f"photos/{index}.png")
    if "cells.ome.tif" in examples(page):
        cells = np.arange(3, dtype=np.uint16).reshape(3, 1, 1, 1) + np.zeros((2, 256, 256), np.uint16)
        tifffile.imwrite("cells.ome.tif", cells, metadata={"axes": "TCYX"})
    names = {}
    exec(examples(page), names)
    if "collection" in names:
        assert names["collection"].models == [["0.png", "1.png", "2.png"]]
    elif "first" in names:
        assert anyview.open_image("first.ome.tif").sizes == {"channel": 2, "y": 256, "x": 256}
    elif "fit" in names:
        assert names["fit"].transform == "rigid"
    elif "joined" in names:
        assert (names["joined"].transform, names["joined"].left_out) == ("rigid", {})
    elif "descriptors" in names:
        assert names["descriptors"].shape[-1] == 128
    elif "result" in names:
        assert names["result"].verified
    elif "prediction" in names:
        assert names["prediction"].label == "wave"
        assert names["probabilities"][1] == pytest.approx(names["prediction"].probabilities["wave"], abs=1e-4)
    elif "tracks" in names:
        assert names["person"].joints.shape[1:] == (33, 3)
    elif "embedding" in names:
        assert names["embedding"].shape == (512,)
    else:
        assert names["views"].shape == (2, 183, 4, 14, 14)


def test_the_onnx_example_needs_no_torch_and_agrees_with_describe(photo, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("a.jpg")
    assert run("export", "gift-polar", "--out", "gift.onnx")[0] == 0
    script = f"import sys; sys.modules['torch'] = None\n{examples(ONNX_PAGE)}"
    subprocess.run([sys.executable, "-c", script + "np.savez('out', descriptors, **inputs)"], check=True)
    with np.load("out.npz") as out:
        expected = anyview.describe(
            np.rint(255 * out["image"]).astype(np.uint8), out["points"], scales=out["scales"]
        )
        np.testing.assert_allclose(out["arr_0"], expected, atol=1e-3 + SAMPLING_ERROR, rtol=0)


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("docs/guides/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
