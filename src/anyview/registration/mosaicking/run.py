"""A mosaic's stages in order: open the images, link them, lay them out, blend them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.media.images.raster import Grid
from anyview.media.images.raster_files import check_raster_writable, write_raster
from anyview.progress import Listener, Meter
from anyview.registration.joined import MIN_JOINED_IMAGES, Joined
from anyview.registration.mosaicking.blend import blend
from anyview.registration.mosaicking.canvas import Canvas, canvas_for
from anyview.registration.mosaicking.layout import MosaicLayout, lay_out
from anyview.registration.mosaicking.links import find_links
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.settings import RegistrationSettings
from anyview.registration.sources import Sources, check_same_bands

MAX_IMAGES = 300
_PREPARED_KEYPOINTS = 2048  # of each image, which are described while its pyramid is at hand


class Mosaic(NamedTuple):
    """A mosaic, with what its illustration needs. There are no pixels if no two images fit together."""

    joined: Joined
    pixels: np.ndarray | None
    outlines: dict[str, np.ndarray]  # (N, 2) points along each image's border


def _open_images(
    sources: Sources, settings: RegistrationSettings, left_out: dict[str, str], listener: Listener | None
) -> dict[str, WorkingImage]:
    """Open the images that can be read and have the usual bands, and add the others to `left_out`."""
    count = sum(1 for _ in sources)
    if not MIN_JOINED_IMAGES <= count <= MAX_IMAGES:
        raise AnyviewError(f"a mosaic takes from {MIN_JOINED_IMAGES} to {MAX_IMAGES} pictures, not {count}")
    images = {}
    meter = Meter(listener, "features", count)
    for name, read in sources:
        try:
            image = WorkingImage(read(), settings.band, settings.describer)
            image.features.strongest(_PREPARED_KEYPOINTS)
            image.release_pyramids()
            images[name] = image
        except AnyviewError as error:
            left_out[name] = sources.reason(name, error)
        meter.advance(1)
    if not images:
        raise AnyviewError("{}: {}".format(*next(iter(left_out.items()))))

    rasters = [image.raster for image in images.values()]
    ((usual, _),) = Counter((raster.bands, raster.dtype) for raster in rasters).most_common(1)
    like = next(raster for raster in rasters if (raster.bands, raster.dtype) == usual)
    check_band(settings.band, like)
    for name, image in images.items():
        try:
            check_same_bands(image.raster, like)
        except AnyviewError as error:
            left_out[name] = str(error)
    return {name: image for name, image in images.items() if name not in left_out}


def _warnings(names: Sequence[str], layout: MosaicLayout, canvas: Canvas) -> list[str]:
    warnings = [
        f"{names[a]} and {names[b]} seem to overlap, but the other links outvote that"
        for a, b in (link.ends for link in layout.rejected)
    ]
    if canvas.scale < 1:
        warnings.append(f"the mosaic is drawn at {canvas.scale:.0%} of its full size, to fit in memory")
    return warnings


@full_precision_inference()
def make_mosaic(
    sources: Sources, path: Path, staged: Path, settings: RegistrationSettings, listener: Listener | None
) -> Mosaic:
    """Join the images, and write the mosaic for `path` at `staged`, unless no two of them fit together."""
    left_out: dict[str, str] = {}
    opened = _open_images(sources, settings, left_out, listener)
    names, images = list(opened), list(opened.values())
    first = images[0].raster
    like = replace(first, bands=first.bands - first.has_alpha, has_alpha=False)
    check_raster_writable(path, like)

    options = settings.match_options
    if not options.exhaustive:  # neighbours in a mosaic are seen from much the same side
        options = replace(options, tilts=())
    links = find_links(images, options, settings.seed, listener)
    linked = {end for link in links for end in link.ends}
    left_out |= {
        name: "overlaps none of the others" for index, name in enumerate(names) if index not in linked
    }
    matrices: dict[str, np.ndarray | None] = dict.fromkeys(source.name for source in sources)
    nothing = Mosaic(Joined(out=path, matrices=matrices, left_out=left_out, warnings=[]), None, {})
    if not links:
        return nothing

    sizes = [image.size for image in images]
    layout = lay_out(links, sizes)
    canvas = canvas_for(layout, sizes, like.bands)
    for index in sorted(linked - canvas.matrices.keys()):
        if index in layout.matrices:
            left_out[names[index]] = "lies too steeply for the mosaic's plane"
        else:
            left_out[names[index]] = "does not join the largest group"
    if len(canvas.matrices) < MIN_JOINED_IMAGES:
        left_out |= {names[index]: "overlaps only pictures that are left out" for index in canvas.matrices}
        return nothing

    tile = blend(images, canvas, like, listener)
    keeps_scale = canvas.sphere is None and canvas.scale == 1
    pixel_size = images[layout.centre].raster.grid.pixel_size if keeps_scale else None
    write_raster(staged, like, Grid(canvas.size, pixel_size=pixel_size), [tile])
    joined = Joined(
        out=path,
        matrices=matrices | {names[index]: matrix for index, matrix in canvas.matrices.items()},
        left_out=left_out,
        warnings=_warnings(names, layout, canvas),
        error=float(np.median(layout.errors)),
        projection="plane" if canvas.sphere is None else "sphere",
    )
    outlines = {names[index]: canvas.outline(index, sizes[index]) for index in canvas.matrices}
    return Mosaic(joined, tile.pixels, outlines)
