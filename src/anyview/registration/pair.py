"""Registering one image to another: correspondences, model selection, a robust fit and direct refinement."""

import logging
import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.spatial import KDTree

from anyview.devices import Device
from anyview.matching.extraction import Features
from anyview.matching.network.describer import ModelSource
from anyview.matching.options import Effort
from anyview.media.images import ImageSource, open_image
from anyview.media.maps import shift_in_metres
from anyview.media.thumbnails import Thumbnail
from anyview.progress import Listener, Meter
from anyview.registration.alignment import Alignment, UnverifiedAlignment, VerifiedAlignment
from anyview.registration.direct.elastic import fit_displacement_field
from anyview.registration.direct.refinement import refine_transform
from anyview.registration.geometry.model_selection import (
    FIVE_FOLDS,
    TWO_FOLDS,
    ModelSelection,
    held_out_residuals,
    select_transform,
)
from anyview.registration.geometry.transforms import (
    Transform,
    checked_transform,
    fit_transform,
    local_scale,
    transfer_errors,
)
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.settings import RegistrationSettings
from anyview.registration.sparse.correspondences import (
    Correspondences,
    NotAlignedError,
    find_correspondences,
)

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlignmentOptions:
    """When a transform is refused or a better one advised. Errors are medians over held-out matches."""

    # A transform is refused when its error passes both of these.
    max_error_ratio: float = 5.0  # times the selected transform's error
    max_error_extent_ratio: float = 0.02  # of the diagonal of the matches' bounding box
    # A warning names the selected transform when the error passes the sum of these.
    advice_error_ratio: float = 1.5  # times the selected transform's error
    advice_error_pixels: float = 0.3
    elastic_advice_min_extent_ratio: float = (
        0.0007  # of that diagonal; a smaller error leaves nothing to gain
    )
    elastic_advice_max_error_ratio: float = 0.85  # of the global transform's error, which elastic must reach
    # Direct refinement is dropped when it takes the matches' residual past the sum of these.
    refined_max_error_ratio: float = 1.5  # times their held-out error
    refined_max_error_samples: float = 0.3  # pixels of the fixed image's overview
    support_radius_ratio: float = 0.12  # of the overlap's side: a match supports what lies so near
    support_min_overlap_share: float = 0.01  # of the fixed image; a smaller overlap counts as so large
    support_cells: int = 64  # along the longer side of the grid on which support is measured


_OPTIONS = AlignmentOptions()


def _extent(points: np.ndarray) -> float:
    return float(np.hypot(*np.ptp(points, axis=0)))


def _with_support(alignment: Alignment, target: np.ndarray) -> Alignment:
    """Add the cells of the fixed image that lie near a match, and their share of the overlap."""
    width, height = size = alignment.fixed_grid.size
    columns, rows = (max(1, round(_OPTIONS.support_cells * side / max(size))) for side in size)
    x, y = (np.arange(columns) + 0.5) * width / columns, (np.arange(rows) + 0.5) * height / rows
    cells = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)
    in_moving = alignment.unmap(cells)
    is_shared = ((in_moving > -0.5) & (in_moving < alignment.moving_size)).all(1)
    overlap_area = max(is_shared.mean(), _OPTIONS.support_min_overlap_share) * (width * height)
    is_near = KDTree(target).query(cells)[0] < _OPTIONS.support_radius_ratio * math.sqrt(overlap_area)
    support = float(is_near[is_shared].mean()) if is_shared.any() else 1.0
    return replace(alignment, support=support, support_mask=is_near.reshape(rows, columns))


def _check_transform_fits(kind: str, selection: ModelSelection, target: np.ndarray) -> None:
    error, best_error = selection.median_errors[kind], selection.median_errors[selection.kind]
    if error > max(_OPTIONS.max_error_ratio * best_error, _OPTIONS.max_error_extent_ratio * _extent(target)):
        raise NotAlignedError(
            f"the pictures match, but {kind} misses by {error:.0f} px; try --transform {selection.kind}"
        )


def _advice(transform: str, kind: str, selection: ModelSelection, matches: Correspondences) -> list[str]:
    """Name the transform that would fit clearly better than this kind, if there is one."""
    error, best_error = selection.median_errors[kind], selection.median_errors[selection.kind]
    if error > _OPTIONS.advice_error_ratio * best_error + _OPTIONS.advice_error_pixels:
        return [f"--transform {selection.kind} would fit better, to {best_error:.2f} px"]
    may_bend = transform == "auto" and matches.on_plane is None and not matches.are_stars
    if may_bend and error > _OPTIONS.elastic_advice_min_extent_ratio * _extent(matches.target):
        residuals = held_out_residuals("elastic", matches.source, matches.target, matches.mirrored)
        elastic_error = float(np.median(residuals))
        if elastic_error < _OPTIONS.elastic_advice_max_error_ratio * error:
            return [f"--transform elastic would fit better, to about {elastic_error:.2f} px"]
    return []


def fit_alignment(
    moving: WorkingImage,
    fixed: WorkingImage,
    matches: Correspondences,
    transform: str,
    is_in_a_set: bool = False,
) -> Alignment:
    """Fit a transform to the matches by IRLS, and refine it on the pixels.

    A warning names any transform that would fit clearly better, unless a set has chosen this one for all.

    Raises:
        NotAlignedError: The matches contradict the kind of transform that was asked for.
    """
    warnings = [*moving.original.warnings, *fixed.original.warnings]
    is_elastic = transform == "elastic"
    if (on_plane := matches.on_plane) is not None and not is_elastic:
        matches = matches._replace(source=matches.source[on_plane], target=matches.target[on_plane])
        warnings.append(
            f"the scene is not planar; the warp fits {on_plane.mean():.0%} of the matches, "
            "and things at other depths will not line up"
        )
    source, target = matches.source, matches.target
    selection = select_transform(source, target, matches.mirrored, TWO_FOLDS if is_in_a_set else FIVE_FOLDS)
    kind = selection.kind if transform in ("auto", "elastic") else transform
    _check_transform_fits(kind, selection, target)
    if not is_in_a_set:
        warnings += _advice(transform, kind, selection, matches)

    matrix = fit_transform(kind, source, target, matches.mirrored)
    field = None
    if is_elastic:
        field = fit_displacement_field(moving, fixed, matrix, source, target)
    elif not matches.are_stars:
        refined = refine_transform(moving, fixed, matrix, kind, target)
        threshold = _OPTIONS.refined_max_error_ratio * selection.median_errors[kind]
        threshold += _OPTIONS.refined_max_error_samples * fixed.step
        if np.median(transfer_errors(refined, source, target)) < threshold:
            matrix = refined
    if kind != "homography":
        matrix[2] = 0, 0, 1

    centroid = source.mean(0)
    alignment = Alignment(
        verified=True,
        transform="elastic" if is_elastic else kind,
        matrix=matrix / abs(matrix[2, 2]),
        mirrored=matches.mirrored,
        warnings=tuple(warnings),
        moving_size=moving.size,
        fixed_grid=fixed.original.grid,
        scale=local_scale(matrix, centroid),
        displacements=field,
    )
    residuals = np.nan_to_num(np.linalg.norm(alignment.map(source) - target, axis=1), nan=np.inf)
    shift = shift_in_metres(moving.original.grid, fixed.original.grid, centroid, alignment.map([centroid])[0])
    return _with_support(replace(alignment, error=float(np.median(residuals)), shift_metres=shift), target)


def open_pair(
    moving: ImageSource | Features, fixed: ImageSource | Features, settings: RegistrationSettings
) -> tuple[WorkingImage, WorkingImage]:
    """Open the moving and the fixed image for registration."""
    moving_image, fixed_image = (
        WorkingImage.from_features(one, settings.describer)
        if isinstance(one, Features)
        else settings.working_image(open_image(one))
        for one in (moving, fixed)
    )
    check_band(settings.band, moving_image.original, fixed_image.original)
    return moving_image, fixed_image


def align_working_images(
    moving: WorkingImage,
    fixed: WorkingImage,
    transform: str,
    settings: RegistrationSettings,
    progress: Listener | None = None,
) -> Alignment:
    """Do what `align` does, for images that are already open."""
    checked_transform(transform)
    meter = Meter(progress, "aligning", 2)
    try:
        matches = find_correspondences(moving, fixed, settings.match_options, settings.seed)
        meter.advance(1)
        alignment = fit_alignment(moving, fixed, matches, transform)
    except NotAlignedError as error:
        alignment = Alignment(verified=False, reason=str(error))
    meter.finish()
    for warning in alignment.warnings:
        _logger.warning("%s", warning)
    return alignment


def align(
    moving: ImageSource | Features,
    fixed: ImageSource | Features,
    transform: Transform = "auto",
    band: int | None = None,
    *,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: Device | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> VerifiedAlignment | UnverifiedAlignment:
    """Register one image to another, with no initial guess.

    A transform is fitted to matched keypoints or stars by IRLS, and refined on the pixels by Lucas-Kanade.

    Args:
        moving: The image to be warped: a file, a PIL image or an array.
        fixed: The image whose frame the result takes. Either may be `Features` from `extract`, so that a
            template is described only once.
        transform: "translation", "rigid", "similarity", "affine", "homography" or "elastic". "auto" picks
            the simplest of the first five that the matches support, and warns when elastic would fit better.
        band: The band to match, from 1, in each image that has so many. By default the bands' grey.
        effort: "fast", "auto" or "thorough", as for `match`.
        model: The descriptor, as for `match`.
        device: Where the descriptor runs, as for `match`.
        seed: The same input and seed give the same result.
        progress: A function that is called with a `Progress` as the work goes on.

    Returns:
        An `Alignment`. If the images do not fit together, it is not `verified` and its `reason` says why.

    Raises:
        AnyviewError: An image cannot be read, or an argument is not valid.

    Examples:
        >>> fit = anyview.align("section-2.tif", "section-1.tif", "elastic")
        >>> fit.warp_file("section-2.tif", "aligned.tif")
    """
    settings = RegistrationSettings.checked(band, effort, model, device, seed, given=(moving, fixed))
    pair = open_pair(moving, fixed, settings)
    alignment = align_working_images(*pair, transform, settings, progress)
    small_moving, small_fixed = (Thumbnail.of_values(one.overview.pixels, one.size) for one in pair)
    alignment = replace(alignment, thumbnails=(small_moving, small_fixed))
    return cast("VerifiedAlignment | UnverifiedAlignment", alignment)
