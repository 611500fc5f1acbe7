"""Pairs with a known answer, made from a folder of photos: for fitting and checking verification."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from overlays import overlaid
from PIL import Image, ImageDraw, ImageFont

from anyview.training.data.pairs import cached_photo
from anyview.training.data.sensors import at_night, other_sensor
from anyview.training.data.views import antialias, relight, rotation

SIZE = 600, 440
# Sources whose photos may show one subject twice are never paired with themselves.
REPEATING = "dreambooth", "drone", "clothing", "flowers"
OVERLAPPING = (
    "viewpoint",
    "slant",
    "sensor",
    "sensor",
    "relief",
    "season",
    "small_overlap",
    "still",
    "moved_under_overlay",
)
KINDS = (
    *OVERLAPPING,
    "same_page",
    "other_page",
    "other_page",
    "shared_overlay",
    "shared_logo",
    *["unrelated"] * 18,
)


class Pair(NamedTuple):
    kind: str
    image0: np.ndarray
    image1: np.ndarray
    places: tuple[np.ndarray, np.ndarray] | None  # (H, W, 2) in the scene; None when they share none

    def is_right(self, points0: np.ndarray, points1: np.ndarray) -> bool:
        """Whether most of the matches lie within 8 pixels of the truth."""
        if self.places is None or not len(points0):
            return False
        pixels = (
            np.rint(p).astype(int).clip(0, np.array(self.image0.shape[::-1]) - 1) for p in (points0, points1)
        )
        one, other = (places[xy[:, 1], xy[:, 0]] for places, xy in zip(self.places, pixels, strict=True))
        return bool(np.mean(np.linalg.norm(one - other, axis=1) < 8) > 0.5)


def grey(photo: np.ndarray, size: tuple[int, int] = SIZE) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


def blotches(rng: np.random.Generator, cells: int, size: tuple[int, int] = SIZE) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), size, interpolation=cv2.INTER_CUBIC)


def taken(picture: np.ndarray, rng: np.random.Generator, harshness: float) -> np.ndarray:
    side = max(picture.shape)
    square = cv2.copyMakeBorder(
        picture, 0, side - picture.shape[0], 0, side - picture.shape[1], cv2.BORDER_REFLECT
    )
    lit = relight(square / np.float32(255), harshness, rng)[: picture.shape[0], : picture.shape[1]]
    return np.rint(255 * lit).astype(np.uint8)


def view(
    scene, rng, *, angle=0.0, zoom=1.0, tilt=1.0, axis=0.0, shift=0.0, depth=0.0, behind=None, size=SIZE
):
    """A picture of a grey scene and each pixel's place in it. Past its edge lies `behind`, or black."""
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) - side / 2 for side in size))
    lean = rng.uniform(-0.5, 0.5, 2) * min(tilt - 1, 0.7) / size[0]
    distance = 1 + lean[0] * x + lean[1] * y
    x, y = x / distance, y / distance
    if depth:
        x = x + depth * (np.abs(blotches(rng, 6, size)) + 1.5 * (blotches(rng, 9, size) > 0.7))
    linear = rotation(axis) @ np.diag([tilt**0.8, tilt**-0.2]) @ rotation(angle - axis) / zoom
    centre = np.array(scene.shape[::-1]) * (0.5 + rng.uniform(-shift, shift, 2))
    places = (np.dstack([x, y]) @ linear.T + centre).astype(np.float32)
    picture = cv2.remap(antialias(scene, linear), places, None, cv2.INTER_LINEAR)
    if behind is not None:
        picture = np.where(cv2.inRange(places, (0, 0), (scene.shape[1] - 1, len(scene) - 1)), picture, behind)
    return picture, places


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


class Simulator:
    def __init__(self, photos: list[Path]) -> None:
        self.photos = photos

    def pair(self, seed: int, number: int) -> Pair:
        kind = KINDS[number % len(KINDS)]
        return Pair(kind, *getattr(self, kind)(np.random.default_rng([seed, number])))

    def draw(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        """Photos of different things."""
        while True:
            paths = [self.photos[index] for index in rng.choice(len(self.photos), count, replace=False)]
            sources = [path.name.split("-")[0] for path in paths]
            if all(sources.count(source) < 2 for source in REPEATING):
                return [cached_photo(path) for path in paths]

    def _two_views(self, rng, change=None, harshness=0.7, second=None, side=640, **first):
        photo, *others = self.draw(rng, 3)
        size = side, side * photo.shape[0] // photo.shape[1]
        later = change(photo, rng) if change else photo
        one = view(grey(photo, size), rng, behind=grey(others[0]), **first)
        other = view(grey(later, size), rng, angle=rng.uniform(0, 7), behind=grey(others[1]), **second)
        picture, places = taken(other[0], rng, harshness), other[1]
        if rng.random() < 0.1:
            picture, places = picture[:, ::-1].copy(), places[:, ::-1]
        return taken(one[0], rng, harshness / 2), picture, (one[1], places)

    def viewpoint(self, rng):
        second = {
            "tilt": rng.uniform(1, 3),
            "axis": rng.uniform(0, 4),
            "shift": 0.3,
            "depth": rng.uniform(3, 20),
        }
        zoom = np.exp(rng.uniform(0, 1.5))
        return self._two_views(rng, at_night if rng.random() < 0.4 else None, 0.8, second, zoom=zoom)

    def slant(self, rng):
        axis, tilts = rng.uniform(0, 4), (rng.uniform(1, 2.5), rng.uniform(2.5, 6))
        return self._two_views(
            rng, None, 0.4, {"tilt": tilts[1], "axis": axis}, tilt=tilts[0], axis=axis + 1.57
        )

    def sensor(self, rng):
        def change(photo, rng):
            hidden = blotches(rng, 12, photo.shape[1::-1])[..., None] > rng.uniform(-0.7, 1)
            return other_sensor(
                np.where(
                    hidden, cv2.blur(cv2.resize(self.draw(rng, 1)[0], photo.shape[1::-1]), (5, 5)), photo
                ),
                rng,
            )

        return self._two_views(rng, change, 0.9, {"zoom": rng.uniform(0.6, 1.1), "shift": 0.1}, shift=0.1)

    def season(self, rng):
        """Outlines stay, and fine detail is new and slightly out of place: only descriptors match."""

        def change(photo, rng):
            size = photo.shape[1::-1]
            places = np.indices(size, np.float32).T + rng.uniform(1, 3) * np.dstack(
                [blotches(rng, 45, size) for _ in "xy"]
            )
            later = rng.choice([at_night, other_sensor])(
                cv2.remap(photo, places, None, cv2.INTER_LINEAR), rng
            )
            detail = cv2.resize(self.draw(rng, 1)[0], size).astype(np.float32)
            return cv2.convertScaleAbs(
                cv2.GaussianBlur(later, (0, 0), 1.5) + detail - cv2.blur(detail, (9, 9))
            )

        second = {
            "tilt": rng.uniform(1, 1.6),
            "axis": rng.uniform(0, 4),
            "shift": 0.2,
            "depth": rng.uniform(4, 16),
        }
        return self._two_views(rng, change, 0.7, second)

    def small_overlap(self, rng):
        second = {"tilt": rng.uniform(1.3, 3), "axis": rng.uniform(0, 4), "depth": rng.uniform(3, 10)}
        return self._two_views(rng, None, 0.6, second, int(rng.uniform(120, 300)), shift=0.5)

    def relief(self, rng):
        """A rough, curved surface, often of repeated parts, whose shading and hidden parts change."""
        photo, *others = self.draw(rng, 3)
        scene = grey(photo, (640, 640))
        if rng.random() < 0.6:
            side = int(rng.integers(30, 110))
            scene = cv2.addWeighted(
                scene, 0.35, np.tile(grey(photo, (side, side)), (22, 22))[:640, :640], 0.65, 0
            )
        pictures, places, rough = [], [], rng.uniform(0.1, 0.45)
        for other in others:
            shading = np.exp(rough * blotches(rng, 90, (640, 640)) * (blotches(rng, 14, (640, 640)) > -0.5))
            slant = {"tilt": rng.uniform(1, 1.9), "axis": rng.uniform(0, 4), "depth": rng.uniform(3, 16)}
            lit = cv2.convertScaleAbs(scene * shading)
            picture, where = view(lit, rng, angle=rng.uniform(0, 7), shift=0.25, behind=grey(other), **slant)
            pictures.append(taken(picture, rng, 0.3))
            places.append(where)
        return *pictures, tuple(places)

    def shared_logo(self, rng):
        """The same badge, anywhere in two unrelated pictures."""
        *photos, badge = self.draw(rng, 3)
        pictures, side = [grey(photo) for photo in photos], rng.uniform(70, 170)
        for picture in pictures:
            size = round(side * rng.uniform(0.85, 1.15))
            x, y = rng.integers(np.subtract(SIZE, size))
            picture[y : y + size, x : x + size] = grey(badge, (size, size))
        return *(taken(picture, rng, 0.05) for picture in pictures), None

    def still(self, rng):
        """A still camera, with things that come and go, and perhaps nightfall or a caption."""
        photo, *others = self.draw(rng, 3)
        later = rng.choice([at_night, other_sensor])(photo, rng) if rng.random() < 0.6 else photo
        changed = blotches(rng, 6) > rng.uniform(0.3, 1.5)
        pictures = [grey(photo), np.where(changed, grey(others[0]), grey(later))]
        seed, places = int(7 * rng.integers(9999)), view(pictures[0], rng)[1]
        pictures = [taken(picture, rng, 0.3) for picture in pictures]
        return *(overlaid(p, seed, p) if seed % 2 else p for p in pictures), (places, places)

    def moved_under_overlay(self, rng):
        photo, texture = self.draw(rng, 2)
        scene, seed = grey(photo, (900, 700)), int(rng.integers(99999))
        views = [view(scene, rng, angle=rng.normal(0, 0.05), shift=0.16) for _ in range(2)]
        return *(overlaid(taken(v[0], rng, 0.2), seed, grey(texture)) for v in views), (
            views[0][1],
            views[1][1],
        )

    def _pages(self, rng, same):
        layout, tilt = int(rng.integers(99999)), 1 if rng.random() < 0.5 else rng.uniform(1, 1.5)
        sheets = [page(rng, layout)] * 2 if same else [page(rng, layout), page(rng, layout)]
        views = [
            view(sheet, rng, angle=rng.normal(0, 0.05), shift=0.04, tilt=t, size=(640, 760))
            for sheet, t in zip(sheets, (1, tilt), strict=True)
        ]
        return *(taken(v[0], rng, 0.15) for v in views), (views[0][1], views[1][1]) if same else None

    def same_page(self, rng):
        return self._pages(rng, True)

    def other_page(self, rng):
        return self._pages(rng, False)

    def unrelated(self, rng):
        return *(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in self.draw(rng, 2)), None

    def shared_overlay(self, rng):
        *photos, texture = self.draw(rng, 3)
        seed = int(rng.integers(99999))
        return *(taken(overlaid(grey(photo), seed, grey(texture)), rng, 0.05) for photo in photos), None
