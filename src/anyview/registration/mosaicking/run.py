"""From pictures in any order to one file: the stages in order."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer
from anyview.matching.matcher import checked_effort
from anyview.matching.options import Effort
from anyview.media.images.raster import Grid, Tile
from anyview.media.images.raster_files import check_raster_writable, write_raster
from anyview.progress import Listener, Meter
from anyview.registration.joined import Joined
from anyview.registration.mosaicking.blend import blend
from anyview.registration.mosaicking.canvas import canvas_for
from anyview.registration.mosaicking.layout import lay_out
from anyview.registration.mosaicking.links import find_links
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.sources import Sources, mismatch

MAX_PICTURES = 300


def _opened(
    sources: Sources,
    band: int | None,
    describer: Describer,
    left_out: dict[str, str],
    listener: Listener | None,
) -> dict[str, WorkingImage]:
    if not 2 <= (count := sum(1 for _ in sources)) <= MAX_PICTURES:
        raise AnyviewError(f"a mosaic takes from 2 to {MAX_PICTURES} pictures, not {count}")
    images, meter = {}, Meter(listener, "features", count)
    for name, read in sources:
        try:
            images[name] = WorkingImage(read(), band, describer)
            images[name].features.strongest(2048)
            images[name].release_pyramids()
        except AnyviewError as error:
            images.pop(name, None)
            left_out[name] = str(error).removeprefix(f"{sources.items.get(name)}: ")
        meter.advance(1)
    if not images:
        raise AnyviewError("{}: {}".format(*next(iter(left_out.items()))))
    rasters = [image.raster for image in images.values()]
    usual = Counter((one.bands, one.dtype) for one in rasters).most_common(1)[0][0]
    like = next(one for one in rasters if (one.bands, one.dtype) == usual)
    check_band(band, like)
    left_out |= {name: why for name, one in images.items() if (why := mismatch(one.raster, like))}
    return {name: image for name, image in images.items() if name not in left_out}


@full_precision_inference()
def make_mosaic(
    sources: Sources,
    out: Path,
    band: int | None,
    matching: tuple[Describer, Effort, int],
    listener: Listener | None,
) -> tuple[Joined, Tile | None, dict[str, np.ndarray]]:
    """And its pixels, and each picture's outline in them."""
    left_out: dict[str, str] = {}
    opened, options = _opened(sources, band, matching[0], left_out, listener), checked_effort(matching[1])
    names, images = list(opened), list(opened.values())
    first = images[0].raster
    like = replace(first, bands=first.bands - first.has_alpha, has_alpha=False)
    check_raster_writable(out, like)
    matrices = dict[str, np.ndarray | None].fromkeys(source.name for source in sources)
    # Neighbours in a mosaic are seen from much the same side.
    links = find_links(
        images, replace(options, tilts=options.tilts * options.exhaustive), matching[2], listener
    )
    linked = {end for link in links for end in link.ends}
    left_out |= {
        name: "overlaps none of the others" for index, name in enumerate(names) if index not in linked
    }
    if not links:
        return Joined(out=out, matrices=matrices, left_out=left_out, warnings=[]), None, {}

    sizes = [image.size for image in images]
    layout = lay_out(links, sizes)
    canvas = canvas_for(layout, sizes, like.bands)
    for index in sorted(linked - canvas.matrices.keys()):
        is_steep = index in layout.matrices
        left_out[names[index]] = (
            "lies too steeply for the mosaic's plane" if is_steep else "does not join the largest group"
        )
    warnings = [
        "{} and {} seem to overlap, but the other links outvote that".format(
            *(names[end] for end in link.ends)
        )
        for link in layout.rejected
    ]
    if canvas.scale < 1:
        warnings.append(f"the mosaic is drawn at {canvas.scale:.0%} of its full size, to fit in memory")
    tile, pixel_size = blend(images, canvas, like, listener), images[layout.centre].raster.grid.pixel_size
    is_flat = pixel_size is not None and canvas.sphere is None and canvas.scale == 1
    write_raster(out, like, Grid(canvas.size, pixel_size=pixel_size if is_flat else None), [tile])
    result = Joined(
        out=out,
        matrices=matrices | {names[index]: matrix for index, matrix in canvas.matrices.items()},
        left_out=left_out,
        warnings=warnings,
        error=float(np.median(layout.errors)),
        projection="plane" if canvas.sphere is None else "sphere",
    )
    return result, tile, {names[index]: canvas.outline(index, sizes[index]) for index in canvas.matrices}
