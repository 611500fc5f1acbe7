"""Photos of a room's corner, from known cameras."""

import cv2
import numpy as np
from PIL import Image
from skimage import data

SIZE, FOCAL = (400, 300), 420.0


def rotation(index):
    """From the world to camera `index`, which looks at the corner from 2.2 away."""
    around = np.radians(20 + 12 * index)
    forward = -np.array([np.cos(around), np.sin(around), 0.55 + 0.1 * (index % 2)])
    right = np.cross(forward, [0, 0, 1])
    axes = np.array([right, np.cross(forward, right), forward])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def view(index, textures=("astronaut", "coffee", "chelsea")):
    width, height = SIZE
    x, y = np.meshgrid(np.arange(2 * width) - width + 0.5, np.arange(2 * height) - height + 0.5)
    rays = np.dstack([x, y, np.full_like(x, 2 * FOCAL)]) @ rotation(index)
    centre = 0.35 - 2.2 * rotation(index)[2]
    depths = np.where(rays < 0, -centre / np.minimum(rays, -1e-9), np.inf)
    hits = (centre + rays * depths.min(2, keepdims=True)).astype(np.float32)
    picture = np.zeros(rays.shape, np.uint8)
    for wall, name in enumerate(textures):
        texture = np.array(Image.fromarray(getattr(data, name)()).convert("RGB").resize((480, 480)))
        seen = cv2.remap(texture, 320 * np.delete(hits, wall, 2), None, cv2.INTER_LINEAR)
        picture[depths.argmin(2) == wall] = seen[depths.argmin(2) == wall]
    return Image.fromarray(cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA))
