"""Scenes with depth and with repeated parts: a courtyard, a furnished room and a studded object.

Lengths are metres, and z points up. Each takes grey photos, from 0 to 1, for what is unique in it.
"""

from itertools import pairwise, product

import cv2
import numpy as np

from simulation.rendering import Material, Quad, Sphere, World

UP = np.array([0.0, 0, 1])


def heading(angle: float) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle), 0])


def _empty(rng: np.random.Generator, photos: list[np.ndarray], stain: float, stain_scale: float) -> World:
    octaves = (
        weight
        * cv2.resize(rng.standard_normal((cells, cells), np.float32), (768, 768), None, 0, 0, cv2.INTER_CUBIC)
        for cells, weight in ((12, 0.7), (40, 0.5), (120, 0.4), (320, 0.3))
    )
    return World(stain * sum(octaves), stain_scale, cv2.GaussianBlur(photos[0], (0, 0), 2))


def _faded(rng: np.random.Generator, photo: np.ndarray, contrast: float, gloss: float = 0.0) -> Material:
    return Material(rng.uniform(0.35, 0.8) + contrast * (photo - photo.mean()), gloss)


def _upright_edges(angle: float, sides: np.ndarray) -> np.ndarray:
    return np.array([heading(angle), heading(angle + np.pi / 2), UP]) * np.c_[sides]


def _add_wing(
    world: World, rng: np.random.Generator, style: int, start: np.ndarray, along: np.ndarray
) -> None:
    """A wall with rows of recessed windows. `style` fixes all but what hangs in each window."""
    design = np.random.default_rng(style)
    length = np.linalg.norm(along)
    along, inward = along / length, np.cross(UP, along / length)
    pitch, storey, floors = design.uniform(2.2, 3.6), design.uniform(2.9, 3.8), design.integers(2, 5)
    width, height, recess = (
        pitch * design.uniform(0.4, 0.6),
        design.uniform(1.4, 2),
        design.uniform(0.1, 0.35),
    )
    wall, trim = Material(design.uniform(0.5, 0.95)), Material(design.uniform(0.25, 1))
    panes, variety = np.full((96, 64), design.uniform(0.05, 0.3), np.float32), design.uniform(0, 0.6) ** 2
    for y, x in product(np.linspace(0, 91, design.integers(3, 6)), np.linspace(0, 59, design.integers(3, 5))):
        panes[int(y) : int(y) + 5], panes[:, int(x) : int(x) + 5] = 0.85, 0.85
    lefts = np.cumsum(pitch * (1 + rng.choice([0, 0.15, 0.5]) * rng.random(20) ** 3)) - 0.7 * pitch
    lefts = lefts[lefts < length - width - 0.3]
    sills = 1 + storey * np.arange(floors)

    def add(
        x: float, z: float, across: np.ndarray, down: np.ndarray, material: Material, depth: float = 0
    ) -> None:
        world.quads.append(Quad(start + x * along + z * UP + depth * inward, across, down, material))

    for low, high in zip([0, *sills + height], [*sills, floors * storey + 0.8], strict=True):
        add(0, low, length * along, (high - low) * UP, wall)
    for sill in sills:
        for left, right in zip([0, *lefts + width], [*lefts, length], strict=True):
            add(left, sill, (right - left) * along, height * UP, wall)
        for left in lefts:
            curtain = np.zeros_like(panes)
            if rng.random() < variety:
                curtain[: rng.integers(20, 97), : rng.integers(15, 65)] = rng.uniform(0.3, 0.7)
            glass = Material(np.maximum(panes, curtain), 0.25, rng.uniform(0.2, 0.7) * (rng.random() < 0.35))
            add(left, sill + height, width * along, -height * UP, glass, recess)
            for x in (left, left + width):
                add(x, sill, recess * inward, height * UP, trim)
            add(left, sill + height, width * along, recess * inward, trim)
            add(left - 0.1, sill, (width + 0.2) * along, -0.15 * UP, trim, -0.1)
            add(left - 0.1, sill, (width + 0.2) * along, (recess + 0.1) * inward, wall, -0.1)
    for left in rng.choice(lefts, rng.integers(3)):  # doors, each of its own size, and drainpipes
        door = Material(
            cv2.resize(rng.random((5, 3), np.float32) / 2, (30, 50), None, 0, 0, cv2.INTER_NEAREST)
        )
        add(left - 0.2, 0, (width + rng.uniform(0.4, 1.5)) * along, rng.uniform(2.6, 3.4) * UP, door, -0.12)
        add(left + width + 0.3, 0, 0.15 * along, floors * storey * UP, Material(0.3), -0.15)
    roof = Material(design.uniform(0.15, 0.4))
    add(0, floors * storey + 0.6, length * along, 3 * (UP + inward), roof, -0.4)


def courtyard(rng: np.random.Generator, photos: list[np.ndarray], style: int) -> World:
    """A facade along the x axis, seen from negative y, with wings, signs and parked things."""
    world = _empty(rng, photos, np.exp(rng.uniform(np.log(0.015), np.log(0.2))), 25)
    half = rng.uniform(8, 15)
    left, right = np.array([-half, 0, 0]), np.array([half, 0, 0])
    corners = [
        left - 12 * heading(rng.uniform(-0.6, 1.4)),
        left,
        right,
        right + 12 * heading(rng.uniform(-1.4, 0.6)),
    ]
    for wing, (start, end) in enumerate(pairwise(corners)):
        _add_wing(world, rng, style + (wing != 1 and rng.random() < 0.5), start, end - start)
    ground = _faded(rng, photos[1], rng.uniform(0.05, 0.4))
    world.quads.append(
        Quad(np.array([-60, -60, 0]), 120 * heading(0), 120 * heading(np.pi / 2), ground, (9, 9))
    )
    for photo in (3 * photos[2:])[: rng.integers(12)]:
        place = np.array([rng.uniform(-half, half), -rng.uniform(0.1, 7), 0])
        sides = rng.uniform(0.8, (4, 2, 3))
        if rng.random() < 0.4:  # a sign on the wall
            place, sides = np.array([place[0], -0.2, rng.uniform(0, 6)]), sides * (0.7, 0.05, 0.6)
        left, top = rng.integers(150, size=2)
        world.add_box(place, _upright_edges(0, sides), [Material(photo[top:, left:][:150, :200])])
    return world


def monument(rng: np.random.Generator, photos: list[np.ndarray]) -> World:
    """A carved monument before a wall on the x axis. Its halves mirror each other, but for their stains."""
    world = _empty(rng, photos, rng.uniform(0.03, 0.15), 70)
    for start, down, photo in (
        (np.array([-8, 0, 7]), -7 * UP, photos[1]),
        (np.array([-8, 0, 0]), (0, -9, 0), photos[2]),
    ):
        world.quads.append(
            Quad(start, 16 * heading(0), np.array(down), _faded(rng, photo, rng.uniform(0.1, 0.7)), (3, 2))
        )
    contrast = rng.uniform(0.3, 0.9)
    for _ in range(rng.integers(5, 12)):
        height, (left, top) = rng.uniform(0, 3.2), rng.integers(140, size=2)
        carving = _faded(rng, photos[rng.integers(3, len(photos))][top:, left:][:160, :160], contrast)
        sides = rng.uniform((0.5, 0.2, 0.5), (2.2 - height / 3, 2 - height / 2, 1.3))
        corner = np.array([rng.choice([0, rng.uniform(0, 1)]), 0, height])
        for flip in ((1, -1, 1), (-1, -1, 1)):
            world.add_box(corner * flip, _upright_edges(0, sides) * flip, [carving])
    return world


def _add_furniture(
    world: World,
    place: np.ndarray,
    angle: float,
    sides: tuple[float, float, float],
    top: Material,
    legs: Material,
) -> None:
    edges = _upright_edges(angle, np.array(sides))
    world.add_box(place + edges[2], edges * np.c_[[1, 1, 0.08]], [top])
    for across, deep in product((0, 0.9), repeat=2):
        leg = _upright_edges(angle, np.array([0.04, 0.04, sides[2]]))
        world.add_box(place + across * edges[0] + deep * edges[1], leg, [legs])


def room(rng: np.random.Generator, photos: list[np.ndarray]) -> World:
    """Plain walls 3.5 m from the origin, a glossy floor, a cluttered table and a set of like chairs."""
    world = _empty(rng, photos, rng.uniform(0.005, 0.05), 90)
    for side, photo in zip(np.arange(4) * np.pi / 2, photos[2:], strict=False):
        out, along = heading(side), heading(side + np.pi / 2)
        world.quads.append(Quad(3.5 * (out - along), 7 * along, 3 * UP, Material(rng.uniform(0.3, 0.95))))
        sides = rng.uniform((0.03, 0.6, 0.5), (0.6, 2.5, 1.6))
        corner = (3.5 - sides[0]) * out + rng.uniform(-3, 1) * along + rng.uniform(0, 1) * UP
        world.add_box(corner, _upright_edges(side, sides), [_faded(rng, photo, rng.uniform(0.3, 1), 0.1)])
    grain = cv2.resize(cv2.resize(photos[1], (200, 24), interpolation=cv2.INTER_AREA), (300, 300))
    floor = _faded(
        rng, grain if rng.random() < 0.6 else photos[1], rng.uniform(0.1, 0.6), rng.uniform(0, 0.4)
    )
    world.quads.append(Quad(np.array([-3.5, -3.5, 0]), 7 * heading(0), 7 * heading(np.pi / 2), floor, (3, 3)))
    dark, seat = Material(rng.uniform(0.05, 0.3)), Material(rng.uniform(0.05, 0.8), 0.1)
    table = _faded(rng, grain.T, rng.uniform(0.05, 0.4), rng.uniform(0, 0.4))
    _add_furniture(world, np.array([-1.1, -0.5, 0]), 0, (2.2, 1, 0.72), table, dark)
    for x, side in product((-0.8, 0, 0.8), (-1, 1)):
        angle, place = side * np.pi / 2 + rng.normal(0, 0.2), np.array([x + 0.2 * side, 0.45 * side, 0])
        _add_furniture(world, place, angle, (0.42, 0.42, 0.44), seat, dark)
        back = _upright_edges(angle, np.array([0.03, 0.42, 0.3]))
        world.add_box(place + 0.42 * heading(angle) + 0.58 * UP, back, [seat])
    for _ in range(rng.integers(3, 14)):
        place = np.array([rng.uniform(-1, 0.9), rng.uniform(-0.45, 0.3), 0.78])
        faces = [
            Material(photos[rng.integers(len(photos))][y:, x:][:140, :140])
            for x, y in rng.integers(150, size=(3, 2))
        ]
        world.add_box(place, _upright_edges(rng.uniform(0, 7), rng.uniform(0.03, 0.28, 3)), faces)
        world.spheres.append(Sphere(place * (-1, -1, 1) + 0.04 * UP, 0.04, rng.uniform(0.2, 1)))
    return world


def studded_object(rng: np.random.Generator, photos: list[np.ndarray]) -> World:
    """A ball of radius 1 under rings of nearly equal studs, on a plain table with markers."""
    world = _empty(rng, photos, rng.uniform(0.03, 0.14), rng.uniform(80, 160))
    level, stud = rng.uniform(0.6, 1), rng.uniform(0.09, 0.17)
    world.spheres += [Sphere(UP, 1, 0.7 * level), Sphere(2 * UP, rng.uniform(0.2, 0.45), level)]
    for latitude in np.arange(rng.uniform(-0.4, 0.4), 1.3, 1.9 * stud):
        count = int(np.pi * np.cos(latitude) / stud)
        for longitude in (np.arange(count) + rng.random() + rng.normal(0, 0.07, count)) * 2 * np.pi / count:
            outward = np.cos(latitude) * heading(longitude) + np.sin(latitude + rng.normal(0, 0.01)) * UP
            world.spheres.append(Sphere(UP + (1 - stud / 4) * outward, stud * rng.uniform(0.9, 1.1), level))
    table = _faded(rng, photos[1], rng.uniform(0.02, 0.25), 0.1)
    world.quads.append(Quad(np.array([-9, -9, 0]), 18 * heading(0), 18 * heading(np.pi / 2), table))
    for angle in np.arange(0, 6.2, np.pi / rng.integers(1, 4)):
        code = np.pad(rng.random((5, 5)) < 0.4, 2).repeat(8, 0).repeat(8, 1) * 0.8 + 0.08
        edges = _upright_edges(angle, np.full(3, 0.5))
        world.quads.append(Quad(1.8 * heading(angle) + 0.01 * UP, edges[0], edges[1], Material(code)))
    return world
