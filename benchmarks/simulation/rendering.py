"""A z-buffer renderer of grey scenes that are made of textured parallelograms and spheres."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

_SUPERSAMPLING = 1.5
_MIPMAP_LEVELS = 5


class Camera(NamedTuple):
    """x = K R (X - centre)."""

    K: np.ndarray
    R: np.ndarray
    centre: np.ndarray
    size: tuple[int, int]

    def project(self, xyz: np.ndarray) -> np.ndarray:
        rays = (xyz - self.centre) @ (self.K @ self.R).T
        return rays[..., :2] / np.maximum(rays[..., 2:], 1e-9)


def looking_at(
    centre: np.ndarray, target: np.ndarray, focal: float, size: tuple[int, int], roll: float = 0.0
) -> Camera:
    """The world's z axis points up, and `roll` is in radians."""
    forward = np.subtract(target, centre) / np.linalg.norm(np.subtract(target, centre))
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    cos, sin = np.cos(roll), np.sin(roll)
    rotation = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ [
        right,
        np.cross(forward, right),
        forward,
    ]
    intrinsics = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    return Camera(intrinsics, rotation, np.array(centre, float), size)


class Material:
    """A level or a texture, from 0 to 1. `gloss` is how much of the surroundings it reflects."""

    def __init__(self, texture: np.ndarray | float, gloss: float = 0.0, glow: float = 0.0) -> None:
        self.mipmaps, self.gloss, self.glow = [np.atleast_2d(np.float32(texture))], gloss, glow
        while len(self.mipmaps) < _MIPMAP_LEVELS and min(self.mipmaps[-1].shape) > 16:
            self.mipmaps.append(cv2.resize(self.mipmaps[-1], None, None, 0.5, 0.5, cv2.INTER_AREA))


class Quad(NamedTuple):
    corner: np.ndarray
    across: np.ndarray
    down: np.ndarray
    material: Material
    repeats: tuple[float, float] = (1, 1)  # of the texture


class Sphere(NamedTuple):
    centre: np.ndarray
    radius: float
    level: float


@dataclass
class World:
    stains: np.ndarray  # a texture of zero mean, projected obliquely on everything: no two places share it
    stain_scale: float  # its pixels to a unit of length
    surroundings: np.ndarray  # the texture of the sky, and of reflections
    quads: list[Quad] = field(default_factory=list)
    spheres: list[Sphere] = field(default_factory=list)

    def add_box(self, corner: np.ndarray, edges: np.ndarray, materials: list[Material]) -> None:
        """`edges` are three vectors, as rows. The faces take the materials in turn."""
        for face in range(6):
            across, down, through = np.roll(edges, face % 3, axis=0)
            material = materials[face % len(materials)]
            self.quads.append(Quad(corner + through * (face >= 3), across, down, material))


class Light(NamedTuple):
    direction: np.ndarray  # towards the lamp or sun
    is_night: bool = False


class Rendered(NamedTuple):
    grey: np.ndarray  # (H, W) float32
    xyz: np.ndarray  # (H, W, 3) what each pixel shows; NaN for the sky


class _Canvas:
    def __init__(self, camera: Camera, light: Light, surroundings: np.ndarray) -> None:
        self.size = np.rint(np.multiply(camera.size, _SUPERSAMPLING)).astype(int)
        shift = (_SUPERSAMPLING - 1) / 2
        enlarge = np.array([[_SUPERSAMPLING, 0, shift], [0, _SUPERSAMPLING, shift], [0, 0, 1]])
        self.camera = camera._replace(K=enlarge @ camera.K)
        self.projection, self.light, self.surroundings = self.camera.K @ camera.R, light, surroundings
        self.to_rays = np.linalg.inv(self.projection)
        self.inverse_depth, self.grey, self.glow = np.zeros((3, *self.size[::-1]), np.float32)

    def window(self, corners: np.ndarray) -> tuple[slice, slice] | None:
        """The rows and columns that a convex body with these corners may cover."""
        rays = (corners - self.camera.centre) @ self.projection.T
        if (rays[:, 2] <= 0).all() or (rays[:, :2] < 0).all(0).any():
            return None
        if (rays[:, :2] > rays[:, 2:] * self.size).all(0).any():
            return None
        low, high = np.zeros(2, int), self.size
        if (rays[:, 2] > 1e-6).all():
            pixels = rays[:, :2] / rays[:, 2:]
            low, high = (end.clip(0, self.size).astype(int) for end in (pixels.min(0), pixels.max(0) + 2))
        return (slice(low[1], high[1]), slice(low[0], high[0])) if (high > low).all() else None

    def linear(self, rows: np.ndarray, window: tuple[slice, slice]) -> list[np.ndarray]:
        """Each row times (x, y, 1), at every pixel of the window."""
        y, x = (np.arange(part.start, part.stop, dtype=np.float32) for part in window)
        return [a * x + (b * y[:, None] + c) for a, b, c in rows.tolist()]

    def add_quad(self, quad: Quad) -> None:
        corner, across, down, material, repeats = quad
        window = self.window(np.array([corner, corner + across, corner + down, corner + across + down]))
        if window is None:
            return
        to_quad = np.linalg.pinv(self.projection @ np.array([across, down, corner - self.camera.centre]).T)
        u, v, w = self.linear(to_quad, window)
        shown = (w > self.inverse_depth[window]) & (np.minimum(u, v) >= 0) & (np.maximum(u, v) <= w)
        if not shown.any():
            return
        normal = np.cross(across, down)
        normal *= np.sign(normal @ (self.camera.centre - corner)) / np.linalg.norm(normal)
        grey = material.mipmaps[0]
        if grey.size > 1:
            texels_per_pixel = np.sqrt(grey.size * np.prod(repeats) / np.linalg.norm(np.cross(across, down)))
            texels_per_pixel /= self.camera.K[0, 0] * w[shown].mean()
            texture = material.mipmaps[
                int(np.clip(np.log2(texels_per_pixel) + 0.5, 0, len(material.mipmaps) - 1))
            ]
            scale = np.multiply(texture.shape[::-1], repeats).tolist()
            depth = 1 / np.maximum(w, 1e-6)
            grey = _sample(texture, u.clip(0) * depth * scale[0] - 0.5, v.clip(0) * depth * scale[1] - 0.5)
        grey = grey * np.float32(0.7 + 0.3 * normal @ self.light.direction)
        if material.gloss:
            mirrored = (np.eye(3) - 2 * np.outer(normal, normal)) @ self.to_rays
            x, y, z = self.linear(400 * mirrored, window)
            grey = grey + np.float32(material.gloss) * _sample(self.surroundings, x + y, z)
        np.copyto(self.inverse_depth[window], w, where=shown)
        np.copyto(self.grey[window], grey, where=shown)
        np.copyto(self.glow[window], material.glow, where=shown)

    def add_sphere(self, sphere: Sphere) -> None:
        window = self.window(sphere.centre + sphere.radius * (np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1))
        if window is None:
            return
        rays = np.dstack(self.linear(self.to_rays, window))
        offset, lamp = np.float32(sphere.centre - self.camera.centre), np.float32(self.light.direction)
        squares, along = np.einsum("yxc,yxc->yx", rays, rays), rays @ offset
        discriminant = along**2 - squares * np.float32(offset @ offset - sphere.radius**2)
        depth = (along - np.sqrt(discriminant.clip(0))) / squares
        shown = (discriminant > 0) & (depth > 0) & (depth * self.inverse_depth[window] < 1)
        lit = (depth * (rays @ lamp) - offset @ lamp) / np.float32(sphere.radius)
        np.copyto(self.inverse_depth[window], 1 / depth, where=shown)
        np.copyto(self.grey[window], sphere.level * (0.65 + 0.35 * lit), where=shown)


def _sample(texture: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The texture repeats without end."""
    height, width = texture.shape
    x, y = x - width * np.floor(x / width), y - height * np.floor(y / height)
    return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def render(world: World, camera: Camera, light: Light) -> Rendered:
    canvas = _Canvas(camera, light, world.surroundings)
    for quad in world.quads:
        canvas.add_quad(quad)
    for sphere in world.spheres:
        canvas.add_sphere(sphere)
    grey, glow = (
        cv2.resize(plane, camera.size, None, 0, 0, cv2.INTER_AREA) for plane in (canvas.grey, canvas.glow)
    )
    inverse_depth = cv2.resize(canvas.inverse_depth, camera.size)
    is_sky = inverse_depth <= 0
    rays = canvas.linear(
        np.linalg.inv(camera.K @ camera.R), (slice(0, camera.size[1]), slice(0, camera.size[0]))
    )
    depth = 1 / np.where(is_sky, 1, inverse_depth)
    x, y, z = (ray * depth + start for ray, start in zip(rays, camera.centre.tolist(), strict=True))
    first, second = world.stain_scale * (x + 0.8 * y), world.stain_scale * (z + 0.6 * y - 0.3 * x)
    grey *= 1 + _sample(world.stains, first, second)
    if light.is_night:  # pools of lamplight, and lit windows
        pools = _sample(world.stains, first / 9, second / 9) / world.stains.std()
        grey = grey * (0.15 + 0.3 * (pools + 0.7).clip(0, 2.5)) + glow
        grey += 0.6 * cv2.blur(glow, (13, 13))
    sky = 0.03 if light.is_night else 0.75 + 0.2 * _sample(world.surroundings, 90 * rays[0], 200 * rays[2])
    return Rendered(
        np.where(is_sky, sky, grey).clip(0, 1), np.where(is_sky[..., None], np.nan, np.dstack([x, y, z]))
    )
