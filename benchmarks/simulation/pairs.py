"""The kinds of pair that users bring, each drawn at random with its true answer."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.training.data.pairs import cached_photo
from anyview.training.data.sensors import at_night, other_sensor
from simulation import worlds
from simulation.imaging import SIZE, blotches, grey, noisy, shaken, taken, view
from simulation.overlays import bordered, overlaid
from simulation.pages import page
from simulation.rendering import Camera, Light, World, looking_at, render
from simulation.worlds import UP, heading

# Sources whose photos may show one subject twice are never paired with themselves.
REPEATING = "dreambooth", "drone", "clothing", "flowers"
MAX_ERROR_PIXELS = 8
_MIRRORED_SHARE = 0.08  # of the flat scenes: it is scans, slides and screens that come flipped
# How many of each kind there are in a round. The first part overlap, as a rule, and the rest do not.
_OVERLAPPING = {
    "viewpoint": 1,
    "slant": 1,
    "sensor": 2,
    "season": 3,
    "relief": 1,
    "small_overlap": 1,
    "facade": 3,
    "facade_at_night": 2,
    "close_up": 3,
    "monument": 2,
    "room": 3,
    "studded_object": 2,
    "still": 2,
    "bracket": 2,
    "tiles": 2,
    "moved_under_overlay": 1,
    "same_page": 1,
}
_SEPARATE = {
    "other_page": 1,
    "other_facade": 1,
    "other_tiles": 1,
    "other_sensor": 1,
    "shared_overlay": 2,
    "shared_logo": 1,
}
KINDS = [kind for kind, count in (_OVERLAPPING | _SEPARATE).items() for _ in range(count)]


class Pair(NamedTuple):
    image0: np.ndarray
    image1: np.ndarray
    places: tuple[np.ndarray, np.ndarray] | None = (
        None  # where each pixel lies in the scene, if they share one
    )
    cameras: tuple[Camera, Camera] | None = None  # if so, the places have three coordinates
    is_mirrored: bool = False  # image 1 was flipped left to right, after all else

    def share_right(self, points0: np.ndarray, points1: np.ndarray) -> float:
        """The share of the matches that lie near the truth."""
        if self.places is None or not len(points0):
            return 0.0
        if self.is_mirrored:
            points1 = points1 * (-1, 1) + (self.image1.shape[1] - 1, 0)
        one, other = (
            places[tuple(np.rint(points[:, ::-1]).astype(int).clip(0, np.array(places.shape[:2]) - 1).T)]
            for places, points in zip(self.places, (points0, points1), strict=True)
        )
        if self.cameras is None:
            errors = np.linalg.norm(one - other, axis=1)
        else:  # in whichever image shows less detail
            forward, backward = (
                self.cameras[1].project(one) - points1,
                self.cameras[0].project(other) - points0,
            )
            errors = np.fmin(np.linalg.norm(forward, axis=1), np.linalg.norm(backward, axis=1))
        return float(np.mean(errors < MAX_ERROR_PIXELS))


def _light(rng: np.random.Generator, is_night: bool = False) -> Light:
    elevation = rng.uniform(0.3, 1.3)
    return Light(np.cos(elevation) * heading(rng.uniform(0, 7)) + np.sin(elevation) * UP, is_night)


def _photographed(
    rng: np.random.Generator,
    scenes: tuple[World, World],
    cameras: tuple[Camera, Camera],
    lights: tuple[Light, Light],
    harshness: float,
    shake: float = 0.0,
) -> Pair:
    views = [render(*shot) for shot in zip(scenes, cameras, lights, strict=True)]
    images = [taken(shaken(255 * one.grey, rng, shake * rng.random() ** 2), rng, harshness) for one in views]
    return Pair(*images, (views[0].xyz, views[1].xyz) if scenes[0] is scenes[1] else None, cameras)


def _street_cameras(rng: np.random.Generator, apart: float, zoom: float = 1.0) -> tuple[Camera, Camera]:
    """The second is `zoom` times as long, and then rolled by any angle."""
    bearings = -np.pi / 2 + rng.uniform(-0.4, 0.4) + rng.choice([-1, 1]) * np.array([-0.5, 0.5]) * apart
    target, cameras = np.array([rng.uniform(-7, 7), 0, rng.uniform(2, 6)]), []
    for bearing, lens in zip(bearings, (1, zoom), strict=True):
        centre = rng.uniform(13, 24) * heading(bearing) * (0.55, 1, 1) + (0, -4, 1.7)
        roll = rng.uniform(0, 7) if lens > 1 else rng.normal(0, 0.04)
        aim = target + rng.normal(0, (2.5, 0, 1))
        cameras.append(looking_at(centre, aim, lens * rng.uniform(520, 720), (720, 480), roll))
    return cameras[0], cameras[1]


class Simulator:
    def __init__(self, photos: list[Path]) -> None:
        self.photos = photos

    def pair(self, seed: int, number: int) -> tuple[str, Pair]:
        kind, rng = KINDS[number % len(KINDS)], np.random.default_rng([seed, number])
        pair = getattr(self, kind)(rng)
        may_be_flipped = pair.places is not None and pair.cameras is None and kind != "moved_under_overlay"
        if may_be_flipped and rng.random() < _MIRRORED_SHARE:
            pair = pair._replace(image1=pair.image1[:, ::-1].copy(), is_mirrored=True)
        return kind, pair

    def draw(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        """Photos of different things."""
        while True:
            paths = [self.photos[index] for index in rng.choice(len(self.photos), count, replace=False)]
            sources = [path.name.split("-")[0] for path in paths]
            if all(sources.count(source) < 2 for source in REPEATING):
                return [cached_photo(path) for path in paths]

    def _textures(self, rng):
        return [grey(photo, (400, 300)) / np.float32(255) for photo in self.draw(rng, 6)]

    def _two_views(self, rng, change=None, harshness=0.7, second=None, side=640, **first):
        photo, *others = self.draw(rng, 3)
        size = side, side * photo.shape[0] // photo.shape[1]
        later = change(photo, rng) if change else photo
        one = view(grey(photo, size), rng, behind=grey(others[0]), **first)
        other = view(grey(later, size), rng, angle=rng.uniform(0, 7), behind=grey(others[1]), **second)
        return Pair(taken(one[0], rng, harshness / 2), taken(other[0], rng, harshness), (one[1], other[1]))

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

    def _sensed(self, photo, rng):
        """Another sensor, which shows other things in parts of the image."""
        hidden = blotches(rng, 12, photo.shape[1::-1])[..., None] > rng.uniform(-0.7, 1)
        others = cv2.blur(cv2.resize(self.draw(rng, 1)[0], photo.shape[1::-1]), (5, 5))
        return other_sensor(np.where(hidden, others, photo), rng)

    def sensor(self, rng):
        return self._two_views(
            rng, self._sensed, 0.9, {"zoom": rng.uniform(0.6, 1.1), "shift": 0.1}, shift=0.1
        )

    def other_sensor(self, rng):
        one, other = self.draw(rng, 2)
        later = self._sensed(other, rng) if rng.random() < 0.6 else at_night(other, rng)
        return Pair(taken(grey(one), rng, 0.4), taken(grey(later), rng, 0.8))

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
        return self._two_views(rng, change, 0.7, second, int(rng.uniform(280, 700)))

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
        images, places, rough = [], [], rng.uniform(0.1, 0.45)
        for other in others:
            shading = np.exp(rough * blotches(rng, 90, (640, 640)) * (blotches(rng, 14, (640, 640)) > -0.5))
            slant = {"tilt": rng.uniform(1, 1.9), "axis": rng.uniform(0, 4), "depth": rng.uniform(3, 16)}
            lit = cv2.convertScaleAbs(scene * shading)
            image, where = view(lit, rng, angle=rng.uniform(0, 7), shift=0.25, behind=grey(other), **slant)
            images.append(taken(image, rng, 0.3))
            places.append(where)
        return Pair(*images, tuple(places))

    def _courtyard(self, rng, style=None):
        return worlds.courtyard(rng, self._textures(rng), style or int(rng.integers(1, 99999)))

    def facade(self, rng):
        cameras = _street_cameras(rng, rng.uniform(0.3, 2.2))
        return _photographed(rng, (self._courtyard(rng),) * 2, cameras, (_light(rng),) * 2, 0.2)

    def facade_at_night(self, rng):
        cameras, lights = _street_cameras(rng, rng.uniform(0.1, 1.2)), (_light(rng), _light(rng, True))
        return _photographed(rng, (self._courtyard(rng),) * 2, cameras, lights, 0.5)

    def close_up(self, rng):
        cameras = _street_cameras(rng, rng.uniform(0.3, 1.4), rng.uniform(2, 5))
        return _photographed(rng, (self._courtyard(rng),) * 2, cameras, (_light(rng),) * 2, 0.15)

    def other_facade(self, rng):
        """Another building, with other windows or with the same."""
        styles = rng.integers(1, 99999) + np.array([0, 2 * (rng.random() < 0.6)])
        scenes = tuple(self._courtyard(rng, int(style)) for style in styles)
        cameras = _street_cameras(rng, rng.uniform(0.1, 1.5))
        return _photographed(rng, scenes, cameras, (_light(rng), _light(rng)), 0.2)

    def monument(self, rng):
        """From either side, where one view is nearly the other's mirror image, or with a close-up."""
        zoom = rng.choice([1, 1, rng.uniform(2.5, 5)])
        apart = rng.uniform(0.8, 1.9) if zoom == 1 else rng.uniform(0.4, 1.1)
        bearings = -np.pi / 2 + rng.uniform(-0.3, 0.3) + rng.choice([-1, 1]) * np.array([-0.5, 0.5]) * apart
        cameras = tuple(
            looking_at(
                rng.uniform(6, 9) * heading(bearing) + 1.7 * UP,
                rng.normal((0, -0.5, 1.8), 0.5),
                lens * 680,
                (750, 500),
                rng.uniform(0, 7) if lens > 1 else 0,
            )
            for bearing, lens in zip(bearings, (1, zoom), strict=True)
        )
        scene = worlds.monument(rng, self._textures(rng))
        return _photographed(rng, (scene, scene), cameras, (_light(rng),) * 2, 0.15)

    def room(self, rng):
        bearings, target = (
            rng.uniform(0, 7) + np.array([0, rng.uniform(0.3, 1.5)]),
            rng.normal(0, (0.6, 0.4, 0)),
        )
        cameras = tuple(
            looking_at(
                rng.uniform(1.6, 3) * heading(bearing) + 1.6 * UP,
                target + rng.normal(0, (0.4, 0.4, 0.1)) + 0.7 * UP,
                500,
                (540, 360),
                rng.normal(0, 0.08),
            )
            for bearing in bearings
        )
        scene = worlds.room(rng, self._textures(rng))
        pair = _photographed(rng, (scene, scene), cameras, (_light(rng),) * 2, 0.25, shake=9)
        return self._perhaps_captioned(pair, rng)

    def _perhaps_captioned(self, pair, rng):
        """A security camera's caption, or the black border of an undistorted photo."""
        seed, images = int(rng.integers(9999)), pair[:2]
        if seed % 4 == 0:
            images = [overlaid(image, 7 * seed, image) for image in images]
        elif seed % 4 == 1:
            images = [bordered(image, seed) for image in images]
        return pair._replace(image0=images[0], image1=images[1])

    def studded_object(self, rng):
        cameras = []
        for bearing in rng.uniform(0, 7) + np.array([0, rng.uniform(0.5, 1.4)]):
            elevation, distance = rng.uniform(0.3, 1.1), rng.uniform(4, 7)
            centre = UP + distance * (np.cos(elevation) * heading(bearing) + np.sin(elevation) * UP)
            cameras.append(looking_at(centre, UP + rng.normal(0, 0.2, 3), 760, (720, 420), rng.uniform(0, 7)))
        scene = worlds.studded_object(rng, self._textures(rng))
        # Whoever walks round an object shades it.
        light = _light(rng)
        shaded = Light(0.6 * light.direction + 0.4 * _light(rng).direction)
        return _photographed(rng, (scene, scene), tuple(cameras), (light, shaded), 0.25, shake=6)

    def still(self, rng):
        """A still camera, with things that come and go, a lorry, nightfall or a second sensor."""
        photo, other = self.draw(rng, 2)
        change, changed = rng.integers(4), blotches(rng, 6) > rng.uniform(0.2, 1.5)
        later = (photo, photo, at_night(photo, rng), self._sensed(photo, rng))[change]
        if change == 1:
            size = np.multiply(SIZE, rng.permutation([rng.uniform(0.25, 0.52), rng.uniform(0.8, 1)])).astype(
                int
            )
            x, y = (rng.choice([0, rng.random(), 1]) * (SIZE - size)).astype(int)
            changed = np.zeros_like(changed)
            changed[y : y + size[1], x : x + size[0]] = True
        elif change == 3:
            changed[:] = False
        images = grey(photo), np.where(changed, grey(other), grey(later))
        places = view(images[0], rng)[1]
        return self._perhaps_captioned(Pair(*(taken(one, rng, 0.3) for one in images), (places, places)), rng)

    def bracket(self, rng):
        """Two exposures, from a tripod or nearly, of a scene with a far brighter part."""
        radiance = (grey(self.draw(rng, 1)[0], (640, 480)) / np.float32(255)) ** 2.2 + 0.01
        brighter = blotches(rng, int(rng.integers(2, 5)), (640, 480))
        radiance *= np.exp(
            rng.uniform(1, 3) * np.tanh(8 * (brighter - np.quantile(brighter, rng.uniform(0.3, 0.7))))
        )
        shift, stops = rng.choice([0, 0.02]), rng.uniform(2, 6)
        views = [view(radiance, rng, shift=shift) for _ in range(2)]
        gains = 1 / np.quantile(radiance, 0.97) * np.array([1, 2**stops])
        images = [
            noisy(255 * (gain * one[0]).clip(0, 1) ** (1 / 2.2), rng, 2)
            for gain, one in zip(gains, views, strict=True)
        ]
        return Pair(*images, (views[0][1], views[1][1]))

    def _tiles(self, rng, overlap):
        """A microscope's tiles, with noise, and with the shading and dust that all its tiles share."""
        size, grain = (1400, 1100), rng.uniform(3, 14)
        if rng.random() < 0.4:
            specimen = grey(self.draw(rng, 1)[0], size).astype(np.float32)
        else:
            specimen = 120 + sum(14 * blotches(rng, int(1200 / (grain * step)), size) for step in (1, 3))
            specimen[blotches(rng, int(rng.integers(8, 40)), size) < rng.uniform(-1.5, 0.3)] = 40
        step = rng.permutation([1 - overlap, rng.uniform(0, 0.06)]) * SIZE
        shading, noise = 1 + 0.08 * blotches(rng, 3), rng.uniform(2, 12)
        places = [(np.indices(SIZE).T + 5 + corner).astype(np.float32) for corner in (0, step)]
        images = [
            noisy(cv2.remap(specimen, one, None, cv2.INTER_LINEAR) * shading, rng, noise) for one in places
        ]
        if rng.random() < 0.25:
            seed = 7 * int(rng.integers(9999)) + 5
            images = [overlaid(image, seed, image) for image in images]
        return Pair(*images, tuple(places) if overlap > 0 else None)

    def tiles(self, rng):
        return self._tiles(rng, rng.uniform(0.08, 0.3))

    def other_tiles(self, rng):
        return self._tiles(rng, -0.1)

    def moved_under_overlay(self, rng):
        photo, texture = self.draw(rng, 2)
        scene, seed = grey(photo, (900, 700)), int(rng.integers(99999))
        views = [view(scene, rng, angle=rng.normal(0, 0.05), shift=0.16) for _ in range(2)]
        images = (overlaid(taken(one[0], rng, 0.2), seed, grey(texture)) for one in views)
        return Pair(*images, (views[0][1], views[1][1]))

    def _pages(self, rng, same):
        layout, tilt = int(rng.integers(99999)), 1 if rng.random() < 0.5 else rng.uniform(1, 1.5)
        sheets = [page(rng, layout)] * 2 if same else [page(rng, layout), page(rng, layout)]
        views = [
            view(sheet, rng, angle=rng.normal(0, 0.05), shift=0.04, tilt=t, size=(640, 760))
            for sheet, t in zip(sheets, (1, tilt), strict=True)
        ]
        return Pair(
            *(taken(one[0], rng, 0.15) for one in views), (views[0][1], views[1][1]) if same else None
        )

    def same_page(self, rng):
        return self._pages(rng, True)

    def other_page(self, rng):
        return self._pages(rng, False)

    def shared_overlay(self, rng):
        *photos, texture = self.draw(rng, 3)
        seed = int(rng.integers(99999))
        return Pair(*(taken(overlaid(grey(photo), seed, grey(texture)), rng, 0.05) for photo in photos))

    def shared_logo(self, rng):
        """The same badge, anywhere in two unrelated images."""
        *photos, badge = self.draw(rng, 3)
        images, side = [grey(photo) for photo in photos], rng.uniform(70, 170)
        for image in images:
            size = round(side * rng.uniform(0.85, 1.15))
            x, y = rng.integers(np.subtract(SIZE, size))
            image[y : y + size, x : x + size] = grey(badge, (size, size))
        return Pair(*(taken(image, rng, 0.05) for image in images))
