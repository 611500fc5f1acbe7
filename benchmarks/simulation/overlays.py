"""Things that move with the camera, drawn at random: the same seed gives the same overlay."""

import cv2
import numpy as np

LETTERS = list("ABCDEFGHJKLMNPRSTUVWXYZabcdeghkmnprstuy0123456789:-  ")
FONTS = cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX


def _write(layer, rng, place, size, length):
    text, font, weight = "".join(rng.choice(LETTERS, length)), rng.choice(FONTS), max(1, round(2 * size))
    if rng.random() < 0.6:
        cv2.putText(layer, text, place, font, size, (0, 255), weight + 2, cv2.LINE_AA)
    cv2.putText(layer, text, place, font, size, (255, 255), weight, cv2.LINE_AA)


def caption(layer, rng, texture):
    for y in rng.choice([30, len(layer) - 45, len(layer) - 12], rng.integers(1, 4), replace=False):
        _write(layer, rng, (10, int(y)), rng.uniform(0.5, 1), rng.integers(15, 32))


def watermark(layer, rng, texture):
    for line in range(rng.integers(1, 4)):
        _write(layer, rng, (layer.shape[1] // 8, len(layer) * 2 // 5 + 55 * line), rng.uniform(1, 1.8), 14)
    layer[..., 1] = layer[..., 1] * rng.uniform(0.35, 0.8)


def tiled_watermark(layer, rng, texture):
    tile = np.zeros((rng.integers(80, 160), rng.integers(170, 260), 3), np.uint8)
    _write(tile, rng, (5, 50), rng.uniform(0.6, 1), 8)
    layer[:] = np.tile(tile, (12, 6, 1))[: len(layer), : layer.shape[1]]
    layer[..., 1] = layer[..., 1] * rng.uniform(0.35, 0.8)


def logo(layer, rng, texture):
    side = int(min(layer.shape[:2]) * rng.uniform(0.15, 0.35))
    corner = layer[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])][8 : 8 + side, 8 : 8 + side]
    corner[..., 0], corner[..., 1] = cv2.resize(texture, (side, side), interpolation=cv2.INTER_AREA), 255


def dashboard(layer, rng, texture):
    height, width = layer.shape[:2]
    edge = height * (rng.uniform(0.62, 0.8) + 0.1 * np.linspace(-1, 1, width) ** 2)
    layer[..., 0], layer[..., 1] = cv2.resize(texture, (width, height)), 255 * (np.c_[:height] > edge)


def dust(layer, rng, texture):
    """Specks, or hot pixels."""
    level, largest = (0, 5) if rng.random() < 0.5 else (255, 2)
    for x, y in rng.integers(layer.shape[1::-1], size=(rng.integers(40, 300), 2)).tolist():
        cv2.circle(layer, (x, y), int(rng.integers(largest)), (level, 255), -1, cv2.LINE_AA)


def frame(layer, rng, texture):
    """Letterbox bars or a scanner's frame, with a ruler."""
    across, down = rng.integers(0, 40), rng.integers(20, len(layer) // 6)
    layer[:] = rng.choice([0, 235]), 255, 0
    for x in range(10, layer.shape[1] * rng.integers(2), 50):
        cv2.line(layer, (x, 0), (x, 14), (128, 255), 2)
        _write(layer, rng, (x + 4, 16), 0.45, 3)
    layer[down:-down, across : layer.shape[1] - across] = 0


KINDS = caption, watermark, tiled_watermark, logo, dashboard, dust, frame


def overlaid(grey: np.ndarray, seed: int, texture: np.ndarray) -> np.ndarray:
    """(H, W) uint8 under overlay `seed`. Logos and dashboards are cut from `texture`."""
    layer = np.zeros((*grey.shape, 3), np.uint8)  # grey, opacity, and a third for OpenCV
    KINDS[seed % len(KINDS)](layer, np.random.default_rng(seed), texture)
    cover = layer[..., 1] / 255
    return (grey * (1 - cover) + layer[..., 0] * cover).astype(np.uint8)


def bordered(grey: np.ndarray, seed: int) -> np.ndarray:
    """With the thin black border, straight or bowed, that undistorting a photo leaves."""
    rng = np.random.default_rng(seed)
    x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in grey.shape[::-1]))
    reach = (1 + rng.uniform(-0.03, 0.05) * (x**2 + y**2 - 1.5)) / rng.uniform(0.94, 0.99)
    return grey * (np.maximum(np.abs(x), np.abs(y)) * reach < 1)
