"""The Python examples in the docs run as written."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from anyview.action.figures import draw_clip
from anyview.cli.action.train import train
from anyview.media.video import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("a.jpg")
    Image.fromarray(np.rot90(photo)).save("b.jpg")
    if "clip.mp4" in examples(page):
        for path, action in [
            ("clip.mp4", "wave"),
            ("clips/wave/0.mp4", "wave"),
            ("clips/kick/0.mp4", "kick"),
        ]:
            write_video(Path(path), draw_clip(action, "front", 0), 12)
        train(Path("clips"), Path("model"), steps=1)
    names = {}
    exec(examples(page), names)
    if "result" in names:
        assert names["result"].verified
    elif "prediction" in names:
        assert names["prediction"].label in ("wave", "kick")
    else:
        assert names["views"].shape == (2, 183, 4, 14, 14)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
