"""From each frame's matches to its alignment, with one kind of transform for the whole stack."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anyview.media.image_sets import ImageSet, ImageSetSource
from anyview.media.images import Axis, assembled
from anyview.media.images.limits import check_samples
from anyview.registration.alignment import Alignment, aligned_tiles
from anyview.registration.geometry.model_selection import TWO_FOLDS, held_out_residuals
from anyview.registration.geometry.transforms import (
    GLOBAL_TRANSFORMS,
    fit_transform,
    image_corners,
    transfer_errors,
    transform_points,
)
from anyview.registration.pair import fit_alignment
from anyview.registration.sampling.labels import looks_like_labels
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.sets.joined import as_users_array
from anyview.registration.sets.members import check_same_bands, check_same_count, open_counterpart
from anyview.registration.sparse.correspondences import Correspondences
from anyview.registration.stacking.tracking import Tracked

FRAME_AXES: tuple[Axis, ...] = ("time", "z")
_MIN_MATCHES = 8  # for a frame to have a say in the kind of transform, or more than a shift of its own
_EXAMINED_FRAMES = 5  # those that the simpler kind fits worst
_SIMPLER_MAX_COST_RATIO = 1.25  # times the best kind's cost
_SIMPLER_MAX_COST_SAMPLES = 0.03  # added to that
_NOISY_MAX_COST_SAMPLES = 0.6  # in its place for noisy frames, whose corners a free fit would throw about
_COST_QUANTILE = 0.7  # of a frame's held-out residuals


def simplest_transform(frames: Collection[Tracked], sample_pixels: float) -> str:
    """Choose the simplest kind that does about as well as any, on matches that are left out of the fit.

    Only the frames that a kind fits worst can speak against it, so only those are examined.
    """
    voters = [frame.matches for frame in frames if len(frame.matches.source) >= _MIN_MATCHES]

    def residual(kind: str, matches: Correspondences) -> float:
        points = matches.planar_points()
        errors = transfer_errors(fit_transform(kind, *points, matches.mirrored), *points)
        return float(np.quantile(errors, _COST_QUANTILE))

    def cost(kind: str, examined: list[Correspondences]) -> float:
        residuals = (
            held_out_residuals(kind, *one.planar_points(), one.mirrored, TWO_FOLDS) for one in examined
        )
        return float(np.mean([np.quantile(values, _COST_QUANTILE) for values in residuals]))

    is_noisy = 2 * sum(frame.is_noisy for frame in frames) > len(frames)
    floor = sample_pixels * (_NOISY_MAX_COST_SAMPLES if is_noisy else _SIMPLER_MAX_COST_SAMPLES)
    kinds: tuple[str, ...] = GLOBAL_TRANSFORMS
    while voters and len(kinds) > 1:
        worst = sorted(voters, key=lambda matches: residual(kinds[0], matches))[-_EXAMINED_FRAMES:]
        costs = np.array([cost(kind, worst) for kind in kinds])
        threshold = _SIMPLER_MAX_COST_RATIO * costs.min() + floor
        simplest = int(np.argmax(costs <= threshold))
        if simplest == 0:
            break
        kinds = kinds[simplest:]
    return kinds[0]


def align_frame(
    frame: WorkingImage, reference: WorkingImage, tracked: Tracked, kind: str, is_chosen: bool
) -> Alignment:
    """Fit one frame's transform. `is_chosen` says that the stack, and not the user, chose its kind.

    Raises:
        NotAlignedError: The frame's matches contradict that kind.
    """
    source, target = tracked.matches[:2]
    has_enough = len(source) >= _MIN_MATCHES or tracked.matches.are_stars
    if has_enough and (kind == "elastic" or not tracked.is_noisy):
        return fit_alignment(frame, reference, tracked.matches, kind, is_in_a_set=is_chosen)
    if has_enough:
        matrix = fit_transform(kind, source, target, tracked.matches.mirrored)
    else:  # only a shift can be measured, on top of whatever a keyframe has
        corners = image_corners(frame.size)
        there = transform_points(tracked.matrix, corners)
        matrix = fit_transform(kind, corners, there, tracked.matches.mirrored)
    error = float(np.median(transfer_errors(matrix, source, target))) if len(source) > 1 else None
    alignment = identity(reference, kind)
    return replace(
        alignment,
        matrix=matrix / matrix[2, 2],
        error=error,
        moving_size=frame.size,
        warnings=frame.original.warnings,
    )


def identity(reference: WorkingImage, kind: str) -> Alignment:
    """The reference's own alignment."""
    grid = reference.original.grid
    return Alignment(verified=True, transform=kind, matrix=np.eye(3), moving_size=grid.size, fixed_grid=grid)


class StackPlacement(NamedTuple):
    """Each frame's alignment, in order, or None for a frame that was left out."""

    alignments: list[Alignment | None]

    def draw(self, images: ImageSetSource, nearest: bool | None) -> np.ndarray:
        others = ImageSet(images, FRAME_AXES)
        check_same_count(others, len(self.alignments))
        like, frames = None, np.empty(0)
        for index, (member, alignment) in enumerate(zip(others, self.alignments, strict=True)):
            if alignment is None:
                continue
            image = open_counterpart(member, alignment.moving_size)
            if nearest is False or not image.metadata.palette:
                image = image.shown()
            width, height = size = alignment.fixed_grid.size
            if like is None:
                check_samples("the aligned frames", len(others) * width * height * image.bands)
                like, frames = image, np.zeros((len(others), height, width, image.bands), image.dtype)
            check_same_bands(image, like)
            tiles = aligned_tiles(alignment, image, looks_like_labels(image) if nearest is None else nearest)
            frames[index] = assembled(tiles, size, like.bands, like.dtype)
        return as_users_array(frames)
