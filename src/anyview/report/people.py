"""A video with its people and their labels drawn on it."""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps, font_manager
from PIL import Image, ImageDraw, ImageFont

from anyview.action.timelines import NOBODY, UNKNOWN, Segment
from anyview.media.video import Frame, writing_video

_FPS = 25
_MIN_SIDE = 480  # pixels, of the longer side
_MAX_SIDE = 1280
_CHAINS = [15, 13, 11, 12, 14, 16], [31, 27, 25, 23, 24, 26, 28, 32], [11, 23], [12, 24], [7, 0, 8]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)


def _words(segments: Iterable[Segment]) -> list[str]:
    return [
        one.label if one.label in (NOBODY, UNKNOWN) else f"{one.label} {one.probability:.0%}"
        for one in segments
    ]


def drawn(
    pixels: np.ndarray, side: int, people: Iterable[np.void], segments: Sequence[Segment] = ()
) -> np.ndarray:
    """The frame with a longer side of `side` pixels, and its people's boxes, joints and labels."""
    zoom = side / max(pixels.shape)
    pixels = cv2.resize(
        pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )
    captions: list[tuple[Sequence[float], list[str], tuple[int, ...]]] = [
        ((0.0, 0.0), _words(one for one in segments if one.person is None), (0, 0, 0))
    ]
    for row in people:
        colour = tuple(map(int, colormaps["tab10"]((row["person"] - 1) % 10, bytes=True)[:3]))
        corners = np.rint((row["box"].reshape(2, 2) + 0.5) * zoom).astype(np.int32)
        cv2.rectangle(pixels, corners[0].tolist(), corners[1].tolist(), colour, 2)
        if np.isfinite(row["pixels"]).all():
            joints = np.rint((row["pixels"] + 0.5) * zoom).astype(np.int32)
            cv2.polylines(pixels, [joints[chain] for chain in _CHAINS], False, colour, 2, cv2.LINE_AA)
        words = [f"#{row['person']}", *_words(one for one in segments if one.person == row["person"])]
        captions.append((corners[0].tolist(), words, colour))
    image, font = Image.fromarray(pixels), _font(side // 40 + 5)
    pen = ImageDraw.Draw(image)
    for (x, y), words, colour in captions:
        if text := "  ".join(words):
            width, height = pen.textlength(text, font) + 8, 1.4 * font.size
            x, y = max(0, min(x, image.width - width)), max(0, y - height)
            pen.rectangle((x, y, x + width, y + height), colour)
            pen.text((x + 4, y + 2), text, "white", font)
    return np.asarray(image)


def write_overlay(
    path: Path, frames: Iterable[Frame], sightings: Iterable[np.void], timeline: Sequence[Segment] = ()
) -> None:
    """`sightings` and `timeline` are in order of time."""
    rows, waiting, written = iter(sightings), deque(timeline), 0
    row, people, segments = next(rows, None), list[np.void](), list[Segment]()
    with writing_video(path, _FPS, {"crf": "23", "preset": "veryfast"}) as add:
        for frame in frames:
            while (now := (written + 0.01) / _FPS) < frame.end:
                while row is not None and row["start"] <= now:
                    people, row = [*people, row], next(rows, None)
                while waiting and waiting[0].start <= now:
                    segments.append(waiting.popleft())
                people = [one for one in people if one["end"] > now]
                segments = [one for one in segments if one.end > now]
                side = int(np.clip(max(frame.read().shape), _MIN_SIDE, _MAX_SIDE))
                add(drawn(frame.read(), side, people, segments))
                written += 1
