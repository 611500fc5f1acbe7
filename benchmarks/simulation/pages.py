"""Sheets that share a layout and differ in their content."""

from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from simulation.imaging import blotches


def page(rng: np.random.Generator, layout: int) -> np.ndarray:
    """Text, a form, a table or a wall of windows. `layout` fixes all but the content."""
    style = np.random.default_rng(layout)
    words = ["".join(style.choice(list("etaoinshrdlucm"), style.integers(2, 8))) for _ in range(90)]
    size, sheet = int(style.integers(12, 20)), Image.new("L", (640, 800), 240)
    draw, font, kind = ImageDraw.Draw(sheet), ImageFont.load_default(size), layout % 4
    for y in range(40, 730, int(size * (1.5, 3.4, 1.8, 6)[kind])):
        if kind == 0:
            draw.text((40, y), " ".join(rng.choice(words, 30))[: 1150 // size], 20, font)
        edges = (40, int(style.integers(200, 420)), 600) if kind == 1 else range(40, 601, 112) if kind else ()
        for left, right in pairwise(edges):
            if kind == 3:
                draw.rectangle((left + 25, y, right - 25, y + 4 * size), 60, 150, 5)
                draw.line((left + 25, y + size, right - 25, y + size), 230, 3)
                draw.line((left + 56, y, left + 56, y + 4 * size), 230, 3)
                continue
            draw.rectangle(
                (left, y, right - 10 * (kind == 1), y + size * (2.8, 1.8)[kind - 1]), outline=20, width=2
            )
            entry = " ".join(rng.choice(words, 3)) if kind == 1 else f"{rng.uniform(0, 9999):.2f}"
            draw.text((left + 8, y + 4), entry, 20, font)
    pixels = np.array(sheet, np.float32)
    if kind == 3:  # each wall has its own stains
        pixels = 0.7 * pixels + 14 * blotches(rng, 110, sheet.size) + 10 * blotches(rng, 20, sheet.size)
    return pixels.clip(0, 255).astype(np.uint8)
