"""Hints at a model's up direction: a gimbal's pitch, how cameras are held, and the plane of the ground."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anyview.reconstruction.options import UpOptions
from anyview.reconstruction.pixel_frames import colmap_from_shown
from anyview.reconstruction.sparse import SparseModel
from anyview.viewgraph.store.features import ImageRecord

GIMBAL = "the gimbal's pitch"
OVER_A_SLOPE = "a camera that looks down beneath its flight line"
AIMED_ASIDE = "flat ground, seen by a camera that is aimed to the side of its flight line"
_WALL_FOOT_QUANTILE = 0.1  # of a plane's points, by their height


class UpHint(NamedTuple):
    """One guess at up. Surveyed positions may overrule it.

    Attributes:
        direction: The (3,) unit vector in the model.
        std_deg: Its standard deviation, if the guess is of the right kind.
        source: What it rests on, in words for the user.
    """

    direction: np.ndarray
    std_deg: float
    source: str


class _CameraAxes(NamedTuple):
    """The (N, 3) axes of the images as they are shown, in the model."""

    right: np.ndarray
    down: np.ndarray
    forward: np.ndarray


class _Plane(NamedTuple):
    normal: np.ndarray  # (3,) towards the cameras
    inliers: np.ndarray  # (N, 3)


def up_hints(
    model: SparseModel, records: Sequence[ImageRecord], options: UpOptions, metres: float | None = None
) -> list[UpHint]:
    """List the guesses at up, the most credible first. There is always one.

    Args:
        model: The model, in any frame.
        records: The record of every image.
        options: The thresholds.
        metres: The length of the model's unit, if it is known. It tells the ground from a wall.
    """
    axes = _camera_axes(model, records)
    pitches = np.array([records[image].exif.pitch for image in model.poses])
    hints = [_from_gimbal(axes, pitches, options), _from_nadir(axes, options), _from_horizons(axes, options)]
    level = _from_level_cameras(axes, options)
    if (plane := _dominant_plane(model, options)) is None:
        hints.append(level)
    else:
        ground = UpHint(plane.normal, options.plane_std_deg, "the plane of the ground")
        level = _along_wall(level, plane, options)
        is_ground = _is_ground(model, records, axes, plane, metres, options)
        hints += [_over_a_slope(model, axes, plane, options), ground, level] if is_ground else [level, ground]
    hints.append(UpHint(-_unit(axes.forward.mean(0)), options.level_std_deg, "cameras that look down"))
    return [hint for hint in hints if hint is not None]


def angle_deg(directions: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the angles between (..., 3) unit vectors and another."""
    return np.degrees(np.arccos(np.clip(directions @ other, -1, 1)))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def _camera_axes(model: SparseModel, records: Sequence[ImageRecord]) -> _CameraAxes:
    rows = []
    for image, pose in model.poses.items():
        stored = pose.rotation.matrix()
        rows.append([*colmap_from_shown(records[image])[:2, :2].T @ stored[:2], stored[2]])
    return _CameraAxes(*np.moveaxis(np.array(rows), 1, 0))


def _from_gimbal(axes: _CameraAxes, pitches_deg: np.ndarray, options: UpOptions) -> UpHint | None:
    is_tagged = np.isfinite(pitches_deg)
    if is_tagged.mean() < 0.5 or np.abs(pitches_deg[is_tagged]).max() < options.min_gimbal_pitch_deg:
        return None
    pitches = np.radians(pitches_deg[is_tagged, None])
    ups = np.sin(pitches) * axes.forward[is_tagged] - np.cos(pitches) * axes.down[is_tagged]
    up = _unit(np.median(ups, axis=0))
    scatter = float(np.median(angle_deg(ups, up)))
    if scatter > options.max_gimbal_scatter_deg:
        return None
    return UpHint(up, max(options.gimbal_std_deg, scatter / len(ups) ** 0.5), GIMBAL)


def _from_nadir(axes: _CameraAxes, options: UpOptions) -> UpHint | None:
    """Cameras that all look one way, whatever their heading, look straight down."""
    forward = axes.forward.mean(0)
    if np.linalg.norm(forward) < options.nadir_min_axis_length:
        return None
    if np.linalg.norm(axes.down.mean(0)) > options.nadir_max_heading_length:
        return None
    scatter = float(np.median(angle_deg(axes.forward, _unit(forward))))
    return UpHint(-_unit(forward), max(options.nadir_std_deg, scatter), "cameras that look straight down")


def _from_horizons(axes: _CameraAxes, options: UpOptions) -> UpHint | None:
    """People and gimbals keep the horizon level, so the x axes of several headings span the horizontal."""
    spreads, directions = np.linalg.eigh(axes.right.T @ axes.right / len(axes.right))
    if spreads[1] < options.min_heading_spread or spreads[0] > options.max_roll_spread_ratio * spreads[1]:
        return None
    normal = directions[:, 0]
    # The top of an image is up, unless the camera looks nearly straight down.
    is_reversed = (2 * axes.down + axes.forward).mean(0) @ normal > 0
    return UpHint(-normal if is_reversed else normal, options.horizon_std_deg, "level horizons")


def _from_level_cameras(axes: _CameraAxes, options: UpOptions) -> UpHint:
    """Solve by weighted least squares for an up that is normal to the x axes, and nearly to the z axes."""
    system = np.vstack([options.pitch_to_roll_ratio * axes.right, axes.down, axes.forward])
    components = np.repeat([0.0, -1.0, 0.0], len(axes.right))
    up = np.linalg.lstsq(system, components, rcond=None)[0]
    return UpHint(_unit(up), options.level_std_deg, "cameras that are held level")


def _dominant_plane(model: SparseModel, options: UpOptions) -> _Plane | None:
    """Find the plane on which most points lie, by RANSAC and then principal component analysis."""
    if len(model.xyz) < 3:
        return None
    points = model.xyz[:: len(model.xyz) // options.plane_max_num_points + 1]
    viewing_distance = np.median(np.linalg.norm(model.point_to_camera_vectors(), axis=1))
    threshold = options.plane_max_distance_ratio * viewing_distance
    first, second, third = points[
        np.random.default_rng(0).integers(len(points), size=(3, options.plane_num_trials))
    ]
    normals = np.cross(second - first, third - first)
    lengths = np.linalg.norm(normals, axis=1)
    distances = np.abs(points @ normals.T - (first * normals).sum(1))[:, lengths > 0] / lengths[lengths > 0]
    if not distances.size:
        return None
    inliers = points[distances[:, np.minimum(distances, threshold).sum(0).argmin()] < threshold]
    if len(inliers) < options.plane_min_inlier_ratio * len(points):
        return None
    normal = np.linalg.eigh(np.cov(inliers.T)).eigenvectors[:, 0]
    is_reversed = (model.centres().mean(0) - inliers.mean(0)) @ normal < 0
    return _Plane(-normal if is_reversed else normal, inliers)


def _is_ground(
    model: SparseModel,
    records: Sequence[ImageRecord],
    axes: _CameraAxes,
    plane: _Plane,
    metres: float | None,
    options: UpOptions,
) -> bool:
    """Tell the ground from a wall, which a row of cameras sees in just the same way."""
    roll = np.median(np.abs(90 - angle_deg(axes.right, plane.normal)))
    grazing = np.median(angle_deg(axes.forward, plane.normal)) - 90
    if roll > options.ground_max_roll_deg:
        return False
    if grazing < options.ground_max_grazing_deg:
        return bool(axes.down.mean(0) @ plane.normal < 0)  # or else it is a ceiling
    if metres is None:
        return False
    to_plane = plane.inliers - model.centres().mean(0)
    flying_height = np.median([records[image].exif.relative_altitude for image in model.poses])
    if flying_height > 0:
        distance = -metres * np.median(to_plane @ plane.normal)
        return bool(abs(np.log(distance / flying_height)) < np.log(options.ground_max_height_factor))
    depths_below_cameras = metres * to_plane @ _unit(axes.down.mean(0))
    return bool(np.quantile(depths_below_cameras, 1 - _WALL_FOOT_QUANTILE) > options.wall_max_depth_m)


def _over_a_slope(model: SparseModel, axes: _CameraAxes, ground: _Plane, options: UpOptions) -> UpHint | None:
    """Take ground that leans a little across one flight line for a hillside, and else for flat ground."""
    centres = model.centres()
    _, extents, directions = np.linalg.svd(centres - centres.mean(0), full_matrices=False)
    if len(extents) < 3 or extents[1] > options.line_max_width_ratio * extents[0]:
        return None
    line, backward = directions[0], -axes.forward.mean(0)
    if angle_deg(_unit(backward), ground.normal) > options.slope_max_obliquity_deg:
        return None
    of_camera, of_ground = (_unit(up - (up @ line) * line) for up in (backward, ground.normal))
    lean = angle_deg(of_camera, of_ground)
    if lean < options.slope_min_deg:
        return None
    if lean > options.slope_max_deg:
        return UpHint(ground.normal, options.plane_std_deg, AIMED_ASIDE)
    up = (ground.normal @ of_ground) * of_camera + (ground.normal @ line) * line
    return UpHint(up, options.plane_std_deg, OVER_A_SLOPE)


def _along_wall(level: UpHint, plane: _Plane, options: UpOptions) -> UpHint:
    """People tilt a camera to take in a building, and its wall shows by how much."""
    if abs(90 - angle_deg(level.direction, plane.normal)) > options.wall_max_lean_deg:
        return level
    up = level.direction - (level.direction @ plane.normal) * plane.normal
    return UpHint(_unit(up), options.plane_std_deg, "the plane of a wall")
