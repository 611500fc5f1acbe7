"""Views of a flat scene, and what a camera does to an image."""

import cv2
import numpy as np

from anyview.training.data.views import antialias, relight, rotation

SIZE = 600, 440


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


def shaken(image: np.ndarray, rng: np.random.Generator, length: float) -> np.ndarray:
    """Blurred by a straight movement of so many pixels."""
    kernel, angle = np.zeros((15, 15), np.uint8), rng.uniform(0, np.pi)
    ends = np.rint(16 * (7 + np.outer([-0.5, 0.5], [np.cos(angle), np.sin(angle)]) * length)).astype(int)
    cv2.line(kernel, *ends.tolist(), 255, 1, cv2.LINE_AA, shift=4)
    return cv2.filter2D(image, -1, kernel / np.float32(kernel.sum()))


def noisy(image: np.ndarray, rng: np.random.Generator, deviation: float) -> np.ndarray:
    return (image + deviation * rng.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)
