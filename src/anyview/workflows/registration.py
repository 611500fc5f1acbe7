"""The registration jobs from files to files: each is one transaction, with its illustration."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from anyview.errors import AnyviewError
from anyview.matching.extraction import Features
from anyview.matching.network.describer import ModelSource
from anyview.matching.options import Effort
from anyview.media.image_sets import ImageSet, ImageSetSource
from anyview.media.images import (
    ImageSource,
    check_image_writable,
    check_writable,
    source_files,
    write_image,
    write_pixels,
)
from anyview.media.tables.tile_positions import TILE_CONFIGURATION
from anyview.output import output
from anyview.progress import Listener
from anyview.registration.alignment import (
    Alignment,
    aligned_tiles,
    load_alignment,
    write_alignment,
    write_warped_image,
    write_warped_table,
)
from anyview.registration.geometry.transforms import Transform
from anyview.registration.mosaicking.drawing.exposure import Exposure
from anyview.registration.mosaicking.run import MosaicRequest, MosaicTransform, make_mosaic
from anyview.registration.mosaicking.sources import TILE_AXES
from anyview.registration.pair import align_working_images, open_pair
from anyview.registration.sampling.labels import are_clearly_labels
from anyview.registration.sets.joined import Joined
from anyview.registration.settings import RegistrationSettings
from anyview.registration.stacking.combine import CombineMethod
from anyview.registration.stacking.files import CHECK_FILE
from anyview.registration.stacking.frames import FRAME_AXES
from anyview.registration.stacking.run import StackRequest, stack_frames
from anyview.report.overlay import StackCheck, draw_mosaic_layout, draw_overlay

_logger = logging.getLogger(__name__)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


class AlignedFiles(NamedTuple):
    """What `anyview align` found, and where its overlay is, if it wrote one."""

    alignment: Alignment
    overlay: Path | None


def align_files(
    moving: Path,
    fixed: Path,
    out: Path,
    *,
    save: Path | None,
    transform: Transform,
    band: int | None,
    effort: Effort,
    model: str | None,
    device: str | None,
    seed: int,
    progress: Listener,
) -> AlignedFiles:
    """Write the warped image, its overlay and the saved alignment: all of them, or none."""
    with output(None, [moving, fixed, model], job="align") as files:
        staged_image = files.named(out)
        staged_alignment = files.named(save) if save else None
        settings = RegistrationSettings.checked(band, effort, model, device, seed)
        moving_image, fixed_image = open_pair(moving, fixed, settings)
        image = moving_image.original
        check_image_writable(out, image, fixed_image.original.grid)
        alignment = align_working_images(moving_image, fixed_image, transform, settings)
        if not alignment.verified:
            return AlignedFiles(alignment, None)
        tiles = aligned_tiles(alignment, image, are_clearly_labels([image]), progress)
        write_image(staged_image, image, grid=alignment.fixed_grid, tiles=tiles)
        if staged_alignment:
            write_alignment(alignment, staged_alignment)
        overlay, staged_overlay = files.beside(out, "overlay")
        write_pixels(staged_overlay, draw_overlay(moving_image, alignment, fixed_image))
    return AlignedFiles(alignment, overlay)


def warp_files(
    source: Path, saved: Path, out: Path, *, nearest: bool | None, inverse: bool, progress: Listener
) -> int | None:
    """Apply a saved alignment to an image, or to a table, whose number of points is then returned."""
    is_table = source.suffix.lower() in _TABLE_SUFFIXES
    if inverse and not is_table:
        raise AnyviewError(f"{source}: --inverse is for points; for a picture, align the other way round")
    with output(None, [source, saved], job="warp") as files:
        staged, alignment = files.named(out), load_alignment(saved)
        if is_table:
            return write_warped_table(alignment, source, staged, inverse)
        write_warped_image(alignment, source, staged, nearest, progress)
    return None


def _files_of(mask: ImageSource | None) -> list[Path]:
    return [] if mask is None else source_files(mask)


def _tile_configuration(images: ImageSetSource) -> Path | None:
    """The file of positions that Fiji's stitching keeps in a folder of tiles, if there is one."""
    path = Path(images, TILE_CONFIGURATION) if isinstance(images, str | os.PathLike) else None
    return path if path is not None and path.is_file() else None


def _log_problems(joined: Joined) -> Joined:
    for name, reason in joined.left_out.items():
        _logger.warning("left out %s: %s", name, reason)
    for warning in joined.warnings:
        _logger.warning("%s", warning)
    return joined


def stack(
    frames: ImageSetSource,
    out: str | os.PathLike[str] | None = None,
    transform: Transform = "auto",
    combine: CombineMethod | None = None,
    reference: str | int | Features | None = None,
    mask: ImageSource | None = None,
    *,
    band: int | None = None,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> Joined:
    """Align every frame to one reference, by stars, by correlation or by keypoints, and combine them.

    A frame that cannot be read or aligned is left out. If only the reference is left, an earlier result in
    the folder stays as it was.

    Args:
        frames: A folder, a video, several files, PIL images or arrays, or a TIFF of many planes. The frames
            of that run along its time axis, or else along z, and never along its channels.
        out: The folder for frames/, the whole aligned stack, check.jpg, stack.json and the combined image.
            By default nothing is written.
        transform: The kind of transform, as for `align`. "auto" picks one kind for all the frames.
        combine: Also make one image of all: their "mean", "median" or "max", the sharpest parts of a
            "focus" stack, or the "fusion" of an exposure bracket.
        reference: A file's name, a frame's number from 0, or `Features` of a template that is not among the
            frames. By default the first frame with any detail.
        mask: An image or array of the frames' size. What is 0, transparent or NaN in it is not matched.
        band: The band to match, from 1. All are warped.
        effort: "fast", "auto" or "thorough", as for `match`.
        model: The descriptor, as for `match`.
        device: Where the descriptor runs, as for `match`.
        seed: The same input and seed give the same result.
        progress: A function that is called with a `Progress` as the work goes on.

    Returns:
        The combined image, each frame's matrix into the reference, and the frames that were left out.

    Raises:
        AnyviewError: The input is not valid, another run is using the folder, or the run would replace a
            user's file there or leave an earlier result's file stale.

    Examples:
        >>> joined = anyview.stack("night", "stacked", combine="median")
        >>> print(joined.left_out)
    """
    request = StackRequest(None if out is None else Path(out), reference, transform, combine)
    settings = RegistrationSettings.checked(band, effort, model, device, seed, mask, [reference])
    sources, check = ImageSet(frames, FRAME_AXES, request.folder), StackCheck()
    if request.folder is None:
        return _log_problems(stack_frames(sources, None, request, settings, progress, None))
    with output(request.folder, [*sources.inputs, *_files_of(mask), model], job="stack") as files:
        files.sources = sources.inputs
        joined = _log_problems(stack_frames(sources, files, request, settings, progress, check.add))
        if check.has_frames:
            write_pixels(files.stage(CHECK_FILE, is_illustration=True), check.draw())
        if joined.transform is None:
            files.fail()
            return joined
    return replace(joined, illustration=request.folder / CHECK_FILE)


def mosaic(
    images: ImageSetSource,
    out: str | os.PathLike[str] | None = None,
    transform: MosaicTransform = "auto",
    exposure: Exposure = "auto",
    positions: str | os.PathLike[str] | None = None,
    mask: ImageSource | None = None,
    *,
    band: int | None = None,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> Joined:
    """Join overlapping images of a flat scene, or from one spot, by bundle adjustment and blending.

    NAME-layout.jpg is written beside the mosaic. When no two images fit together, nothing is written and
    every matrix is None.

    Args:
        images: A folder, a TIFF with a stage position or a page for each tile, or several files, PIL
            images or arrays, in any order.
        out: The file to write, in the format that its name says. By default nothing is written.
        transform: "translation", "rigid", "similarity", "rotation" (of a camera about one spot), "affine" or
            "homography". "auto" picks the simplest that the matches support.
        exposure: "even" gives each image a gain, and "keep" gives none. "auto" evens only photos whose
            exposure differs, and never an instrument's measurements.
        positions: Fiji's TileConfiguration.txt, or a CSV file with the columns file, x and y. By default
            such a TileConfiguration.txt in the folder, or the images' own stage positions or georeferencing.
        mask: An image or array of the images' size. What is 0, transparent or NaN in it is neither matched
            nor drawn.
        band: The band to match, from 1. All are joined.
        effort: "fast", "auto" or "thorough", as for `match`.
        model: The descriptor, as for `match`.
        device: Where the descriptor runs, as for `match`.
        seed: The same input and seed give the same result.
        progress: A function that is called with a `Progress` as the work goes on.

    Returns:
        The mosaic, each image's matrix into it, and the images that were left out.

    Raises:
        AnyviewError: The input is not valid, or `out` is one of the images or cannot be written.

    Examples:
        >>> joined = anyview.mosaic("tiles", "mosaic.tif")
        >>> print(joined.error)
    """
    path = None if out is None else Path(out)
    request = MosaicRequest(path, transform, exposure, positions or _tile_configuration(images))
    if path is not None:
        check_writable(path, None)
    settings = RegistrationSettings.checked(band, effort, model, device, seed, mask)
    sources = ImageSet(images, TILE_AXES, path)
    if path is None:
        return _log_problems(make_mosaic(sources, request, None, settings, progress).joined)
    with output(None, [*sources.inputs, *_files_of(mask), request.positions, model], job="mosaic") as files:
        files.sources = sources.inputs
        joined, preview, outlines = make_mosaic(sources, request, files.named(path), settings, progress)
        _log_problems(joined)
        if preview is None:
            return joined
        layout, staged_layout = files.beside(path, "layout")
        write_pixels(staged_layout, draw_mosaic_layout(preview, outlines))
    return replace(joined, illustration=layout)
