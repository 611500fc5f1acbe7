"""Follow each walk-through in docs/guides as it is written, and make the manual's pictures from its output.

    python scripts/manual/pictures.py [--out FOLDER]

The blocks marked `sh` or `python` are run. Their input is the demos', so the pictures may be shipped.
"""

import argparse
import io
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from anyview.action.data.figures import CAMERAS, draw_clip

DOCS = Path(__file__).resolve().parents[2] / "docs"
MAX_WIDTH, GAP = 1200, 10  # pixels


def follow(guide: Path) -> dict[str, Any]:
    """Run a guide's blocks in the current folder, and return the names that its Python has defined."""
    names: dict[str, Any] = {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", guide.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(block, names)
        else:
            for line in block.splitlines():
                subprocess.run([sys.executable, "-m", *shlex.split(line)], check=True)
    return names


def shown(result: Any) -> Image.Image:
    return Image.open(io.BytesIO(result._repr_png_()))


def side_by_side(*parts: str | Image.Image) -> Image.Image:
    images = [(Image.open(part) if isinstance(part, str) else part).convert("RGBA") for part in parts]
    height = min(image.height for image in images)
    images = [image.resize((image.width * height // image.height, height)) for image in images]
    sheet, left = Image.new("RGB", (sum(image.width + GAP for image in images) - GAP, height), "white"), 0
    for image in images:
        sheet.paste(image, (left, 0), image)
        left += image.width + GAP
    sheet.thumbnail((MAX_WIDTH, height))
    return sheet


def camera_view(camera: str) -> Image.Image:
    frames = draw_clip("wave", camera, 0)
    view = Image.fromarray(frames[len(frames) // 2]).resize((220, 220), Image.Resampling.BICUBIC)
    font = ImageFont.load_default(18)
    ImageDraw.Draw(view).text((6, 4), camera, "white", font, stroke_width=2, stroke_fill="black")
    return view


def make_pictures() -> dict[str, Image.Image]:
    names = {guide.stem: follow(guide) for guide in sorted(DOCS.glob("guides/*.md"))}
    scene = names["reconstruct"]
    parts = {
        "match": ["matches.png"],
        "dense": ["flow/warped.png", "flow/flow.png", "flow/confidence.png"],
        "align": ["anyview-demo/close-up.png", "aligned.png", "aligned-overlay.jpg"],
        "stack": ["stacked/check.jpg"],
        "mosaic": ["anyview-demo/mosaic-layout.jpg"],
        "sparse": [shown(scene["collection"])],
        "orthophoto": [shown(scene["cloud"]), shown(scene["result"])],
        "cameras": list(map(camera_view, CAMERAS)),
        "evaluation": [shown(names["recognise"]["evaluation"])],
    }
    return {name: side_by_side(*own) for name, own in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=DOCS / "pictures")
    out = parser.parse_args().out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, picture in make_pictures().items():
            picture.save(out / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    main()
