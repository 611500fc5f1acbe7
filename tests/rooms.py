"""Photos of a room's corner, from known cameras."""

from functools import cache

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation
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
    place = centre(index)
    depths = np.where(rays < 0, -place / np.minimum(rays, -1e-9), np.inf)
    hits = (place + rays * depths.min(2, keepdims=True)).astype(np.float32)
    picture = np.zeros(rays.shape, np.uint8)
    for wall, name in enumerate(textures):
        texture = np.array(Image.fromarray(getattr(data, name)()).convert("RGB").resize((480, 480)))
        seen = cv2.remap(texture, 320 * np.delete(hits, wall, 2), None, cv2.INTER_LINEAR)
        picture[depths.argmin(2) == wall] = seen[depths.argmin(2) == wall]
    return Image.fromarray(cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA))


def centre(index):
    return 0.35 - 2.2 * rotation(index)[2]


def project(index, xyz):
    local = (np.atleast_2d(xyz) - centre(index)) @ rotation(index).T
    return FOCAL * local[:, :2] / local[:, 2:] + np.subtract(SIZE, 1) / 2


HALL = ("astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry", "camera")


def level_camera(heading):
    """From the world to a camera that looks along this angle, in radians."""
    c, s = np.cos(heading), np.sin(heading)
    return np.array([[s, -c, 0], [0, 0, -1], [c, s, 0]])


def rays(size, lens="pinhole"):
    """(2H, 2W, 3). The fisheye is equidistant, and 160 degrees across."""
    x, y = np.meshgrid(*((np.arange(2 * side, dtype=np.float32) + 0.5 - side) / 2 / size[0] for side in size))
    if lens == "fisheye":
        angle = np.radians(160) * (radius := np.hypot(x, y))
        return np.dstack([np.sin(angle) * x / radius, np.sin(angle) * y / radius, np.cos(angle)])
    if lens == "equirectangular":
        x, y = 2 * np.pi * x, 2 * np.pi * y
        return np.dstack([np.cos(y) * np.sin(x), np.sin(y), np.cos(y) * np.cos(x)])
    return np.dstack([x, y, np.full_like(x, 0.8)])


@cache
def _texture(name):
    return np.array(Image.fromarray(getattr(data, name)()).convert("RGB").resize((512, 512)))


def hall(turn, place, ways, textures=None):
    """What is seen along these rays inside the cube from -1 to 1."""
    ways = (ways @ turn).astype(np.float32) + np.float32(1e-9)
    depths = (np.sign(ways) - np.float32(place)) / ways
    hits, axes = np.float32(place) + ways * depths.min(2, keepdims=True), depths.argmin(2)
    picture = np.zeros(ways.shape, np.uint8)
    for wall, texture in enumerate(textures or map(_texture, HALL)):
        shown = (axes == wall // 2) & ((hits[..., wall // 2] > 0) == wall % 2)
        if shown.any():
            where = (len(texture) - 1) / 2 * (1 + np.delete(hits, wall // 2, 2))
            picture[shown] = cv2.remap(texture, where, None, cv2.INTER_LINEAR)[shown]
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def rotation_error(model, true_rotation):
    """The largest between any two photos, in degrees. `true_rotation` is asked by name."""
    frames = Rotation.from_matrix(
        [true_rotation(one.name).T @ one.cam_from_world().rotation.matrix() for one in model.images.values()]
    )
    return np.degrees(max((frame.inv() * frames).magnitude().max() for frame in frames))
