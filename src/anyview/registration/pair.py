"""Aligning one picture to another: the public call."""

import math
from dataclasses import replace
from typing import get_args

import numpy as np
import torch
from scipy.spatial import KDTree

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.matching.features.describer import ModelSource, get_describer
from anyview.matching.matcher import checked_effort, checked_seed
from anyview.matching.options import Effort
from anyview.media.images import ImageSource
from anyview.media.images.raster_files import open_raster
from anyview.progress import Listener, Meter
from anyview.registration.alignment import Alignment
from anyview.registration.choice import held_out_errors, held_out_misses
from anyview.registration.correspondences import Correspondences, are_on_the_map, correspondences
from anyview.registration.elastic import fit_field
from anyview.registration.polish import polish
from anyview.registration.subject import Subject, check_band
from anyview.registration.transforms import Transform, fit, misses, zoom_at

_MISFIT = 5.0, 0.02  # times the best transform's error, and of the matches' extent: such a transform is wrong
_LOOSE = 1.5, 0.3  # the same factor, and pixels, past which a warning names a better one
_BENDS = 0.85, 0.0007  # times the error that elastic must reach to be advised; and of the extent
_STRAY = 1.5, 0.3  # times the matches' miss, and working pixels more, by which the pixels may overrule them
_NEAR, _MAP_SIDE = 0.12, 64  # of the overlap's side, from a match; and cells of the map that shows it


def checked_transform(transform: str) -> str:
    if transform not in get_args(Transform):
        raise AnyviewError(f"transform must be one of {', '.join(get_args(Transform))}, not {transform!r}")
    return transform


def _with_support(alignment: Alignment, target: np.ndarray) -> Alignment:
    size = alignment._grid.size
    counts = [max(1, round(_MAP_SIDE * side / max(size))) for side in size]
    axes = ((np.arange(count) + 0.5) * side / count for count, side in zip(counts, size, strict=True))
    cells = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
    there = alignment.unmap(cells)
    is_shared = ((there > -0.5) & (there < alignment._size)).all(1)
    reach = _NEAR * math.sqrt(max(is_shared.mean(), 0.01) * math.prod(size))
    is_near = KDTree(target).query(cells)[0] < reach
    support = float(is_near[is_shared].mean()) if is_shared.any() else 1.0
    return replace(alignment, support=support, _supported=is_near.reshape(counts[::-1]))


def fit_alignment(moving: Subject, fixed: Subject, found: Correspondences, transform: str) -> Alignment:
    source, target, mirrored, are_stars, on_plane = found
    warnings, is_elastic = [*moving.raster.warnings, *fixed.raster.warnings], transform == "elastic"
    if on_plane is not None and not is_elastic:
        source, target = source[on_plane], target[on_plane]
        warnings.append(
            f"the scene is not planar; the warp fits {on_plane.mean():.0%} of the matches, "
            "and things at other depths will not line up"
        )
    simplest, errors = held_out_errors(source, target, mirrored)
    kind, extent = (
        simplest if transform in ("auto", "elastic") else transform,
        np.hypot(*np.ptp(target, axis=0)),
    )
    if errors[kind] > max(_MISFIT[0] * errors[simplest], _MISFIT[1] * extent):
        why = f"the pictures match, but {kind} misses by {errors[kind]:.0f} px; try --transform {simplest}"
        return Alignment(verified=False, reason=why)
    if errors[kind] > _LOOSE[0] * errors[simplest] + _LOOSE[1]:
        warnings.append(f"--transform {simplest} would fit better, to {errors[simplest]:.2f} px")
    elif transform == "auto" and on_plane is None and errors[kind] > _BENDS[1] * extent and not are_stars:
        bent = float(np.median(held_out_misses("elastic", source, target, mirrored)))
        if bent < _BENDS[0] * errors[kind]:
            warnings.append(f"--transform elastic would fit better, to about {bent:.2f} px")

    matrix, field = fit(kind, source, target, mirrored), None
    if is_elastic:
        field = fit_field(moving, fixed, matrix, source, target)
    elif not are_stars:
        polished = polish(moving, fixed, matrix, kind, target)
        if np.median(misses(polished, source, target)) < _STRAY[0] * errors[kind] + _STRAY[1] * fixed.step:
            matrix = polished
    middle = source.mean(0)
    if kind != "homography":
        matrix[2] = 0, 0, 1
    alignment = Alignment(
        verified=True,
        transform="elastic" if is_elastic else kind,
        matrix=matrix / abs(matrix[2, 2]),
        mirrored=mirrored,
        warnings=tuple(warnings),
        _size=moving.size,
        _grid=fixed.raster.grid,
        _zoom=zoom_at(matrix, middle),
        _field=field,
    )
    shift = None
    if are_on_the_map(moving, fixed):
        from anyview.media.images.geotiff import shift_in_metres

        shift = shift_in_metres(moving.raster.grid, fixed.raster.grid, middle, alignment.map([middle])[0])
    error = float(
        np.median(np.nan_to_num(np.linalg.norm(alignment.map(source) - target, axis=1), nan=np.inf))
    )
    return _with_support(replace(alignment, error=error, shift_metres=shift), target)


@full_precision_inference()
def align_subjects(
    moving: Subject,
    fixed: Subject,
    transform: str,
    effort: Effort,
    seed: int,
    progress: Listener | None = None,
) -> Alignment:
    options, transform, seed = checked_effort(effort), checked_transform(transform), checked_seed(seed)
    meter = Meter(progress, "aligning", 2)
    found = correspondences(moving, fixed, options, seed)
    meter.advance(1)
    result = (
        Alignment(verified=False, reason=found)
        if isinstance(found, str)
        else fit_alignment(moving, fixed, found, transform)
    )
    meter.finish()
    return result


def align(
    moving: ImageSource,
    fixed: ImageSource,
    transform: Transform = "auto",
    band: int | None = None,
    *,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: str | torch.device | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> Alignment:
    """Find where one picture lies in another, with no first guess. They may be files, PIL images or arrays.

    `transform`: "translation", "rigid", "similarity", "affine", "homography" or "elastic". "auto" picks the
    simplest of the first five that the matches support, and warns when elastic would fit better.
    `band`: the one to match, from 1, in each picture that has so many. The rest are those of `match`.
    """
    rasters, describer = (open_raster(moving), open_raster(fixed)), get_describer(model, device)
    check_band(band, *rasters)
    subjects = Subject(rasters[0], band, describer), Subject(rasters[1], band, describer)
    return align_subjects(*subjects, transform, effort, seed, progress)
