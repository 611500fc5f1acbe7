"""What a microscope's stage and a tripod give: tiles, noisy frames, and photos round a circle."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation


def tissue(size, seed=0):
    """(H, W) float32 about 100, with detail at several scales that never repeats."""
    rng = np.random.default_rng(seed)
    layers = (
        cv2.GaussianBlur(rng.standard_normal(size[::-1], np.float32), (0, 0), one) for one in (1.3, 3, 8)
    )
    return 100 + sum(12 * layer / layer.std() for layer in layers)


def cut(scene, corners, size=(200, 160), noise=2.0, dtype=np.uint16):
    """Views of the scene whose top-left pixels lie at these (x, y)."""
    rng = np.random.default_rng(1)
    views = (
        cv2.getRectSubPix(scene, size, (x + (size[0] - 1) / 2, y + (size[1] - 1) / 2)) for x, y in corners
    )
    return [np.rint(view + rng.normal(0, noise, view.shape)).clip(0, 255).astype(dtype) for view in views]


def scan(columns, rows, step=(165, 130), snakes=False, jitter=2.0):
    """The corners of a stage's tiles, in the order in which it takes them."""
    row, column = np.divmod(np.arange(columns * rows), columns)
    if snakes:
        column = np.where(row % 2, columns - 1 - column, column)
    return (
        10
        + np.column_stack([column, row]) * step
        + np.random.default_rng(2).uniform(-jitter, jitter, (len(row), 2))
    )


def worst_offset(joined, corners):
    """How far the worst image lies from its true corner, once the whole has been shifted."""
    offsets = np.array([matrix[:2, 2] for matrix in joined.matrices.values()]) - corners
    return np.abs(offsets - np.median(offsets, axis=0)).max()


def round_a_tripod(world, count, size=(200, 260), focal=230, distortion=0.0, pitch=0.0, roll=0.0):
    """Photos of an equirectangular world, in even steps round the vertical, and each camera's rotation."""
    x, y = np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in size))
    spread = 1 + distortion * (x**2 + y**2) / (np.square(size).sum() / 4)
    rays, photos, rotations = np.dstack([x * spread, y * spread, np.full_like(x, focal)]), [], []
    for step in range(count):
        rotations.append(
            Rotation.from_euler("YXZ", [360 * step / count, pitch, roll], degrees=True).as_matrix()
        )
        east, down, north = np.moveaxis(rays @ rotations[-1].T, 2, 0)
        per_radian = world.shape[1] / (2 * np.pi)
        places = (
            np.arctan2(east, north) % (2 * np.pi) * per_radian,
            len(world) / 2 + np.arctan2(down, np.hypot(east, north)) * per_radian,
        )
        photos.append(
            cv2.remap(world, *np.float32(places), cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)
            .clip(0, 255)
            .astype(np.uint8)
        )
    return photos, rotations
