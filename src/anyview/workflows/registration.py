"""`stack` and `mosaic`, and `align` from files to files."""

import os
from pathlib import Path
from typing import Literal

from anyview.errors import AnyviewError
from anyview.matching.features.describer import ModelSource, get_describer
from anyview.matching.matcher import checked_effort, checked_seed
from anyview.matching.options import Effort
from anyview.media.images import check_writable, write_pixels
from anyview.media.images.raster_files import check_raster_writable, open_raster, write_raster
from anyview.progress import Listener
from anyview.registration.alignment import Alignment
from anyview.registration.geometry.transforms import Transform, checked_transform
from anyview.registration.joined import Joined
from anyview.registration.mosaicking.run import make_mosaic
from anyview.registration.pair import align_working_images
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.sources import Pictures, Sources
from anyview.registration.stacking.run import CHECK, stack_frames
from anyview.report.overlay import StackCheck, mosaic_layout, overlay
from anyview.storage import beside, refuse_overwriting


def align_files(
    moving: Path,
    fixed: Path,
    out: Path,
    save: Path | None,
    transform: str,
    band: int | None,
    effort: Effort,
    model: str | None,
    device: str | None,
    seed: int,
    progress: Listener,
) -> Alignment:
    refuse_overwriting([out, beside(out, "overlay"), save], [moving, fixed, model])
    raster = open_raster(moving)
    check_raster_writable(out, raster)
    subjects = [WorkingImage(one, band, get_describer(model, device)) for one in (raster, open_raster(fixed))]
    check_band(band, raster, subjects[1].raster)
    result = align_working_images(subjects[0], subjects[1], transform, effort, seed, None)
    if result.verified:
        write_raster(out, raster, result.fixed_grid, result._tiles(raster, False, progress))
        write_pixels(beside(out, "overlay"), overlay(subjects[0], result, subjects[1]))
        if save:
            result.save(save)
    return result


def stack(
    frames: Pictures,
    out: str | os.PathLike[str],
    *,
    reference: str | int | None = None,
    transform: Transform = "auto",
    combine: Literal["mean", "median"] | None = None,
    band: int | None = None,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> Joined:
    """Align a folder, a multi-page TIFF, a video or a list of pictures to one of them, into the folder `out`.

    `reference`: a file's name, or a frame's number from 0; by default the first with any detail.
    `combine`: also write mean.tif or median.tif. The rest are those of `align`.
    """
    checked_effort(effort)
    matching, check = (get_describer(model, device), effort, checked_seed(seed)), StackCheck()
    try:
        result = stack_frames(
            frames,
            Path(out),
            reference,
            checked_transform(transform),
            combine,
            band,
            matching,
            progress,
            check.add,
        )
    except OSError as error:  # the median's file of frames
        raise AnyviewError(f"{out}: cannot be written ({error.strerror})") from error
    write_pixels(Path(out) / CHECK, check.picture())
    return result


def mosaic(
    photos: Pictures,
    out: str | os.PathLike[str],
    *,
    band: int | None = None,
    effort: Effort = "auto",
    model: ModelSource | None = None,
    device: str | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> Joined:
    """Join a folder or a list of pictures, of a flat subject or from one spot, into the file `out`.

    NAME-layout.jpg is written beside it. When no two overlap, nothing is written and every matrix is None.
    """
    path, matching = Path(out), (get_describer(model, device), effort, checked_seed(seed))
    check_writable(path, None)
    layout = beside(path, "layout")
    # An earlier mosaic among the photos is known by the layout beside it.
    sources = Sources(
        photos, lambda one: layout.exists() and one.resolve() in (path.resolve(), layout.resolve())
    )
    refuse_overwriting([path, layout], [*sources.inputs, model])
    result, tile, outlines = make_mosaic(sources, path, band, matching, progress)
    if tile is not None:
        write_pixels(layout, mosaic_layout(tile.pixels, outlines))
    return result
