"""A mosaic's stages in order: open the images, link them, lay them out, blend them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet
from anyview.media.images import Image, PixelGrid, PixelSize, check_image_writable, write_image
from anyview.progress import Listener, Meter
from anyview.registration.joined import MIN_JOINED_IMAGES, Joined
from anyview.registration.members import check_same_bands, describe_bands, reason_left_out
from anyview.registration.mosaicking.blend import blend
from anyview.registration.mosaicking.canvas import Canvas, canvas_for
from anyview.registration.mosaicking.layout import MosaicLayout, lay_out
from anyview.registration.mosaicking.links import find_links
from anyview.registration.sampling.labels import is_clearly_labels
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.settings import RegistrationSettings

MAX_IMAGES = 300
_PREPARED_KEYPOINTS = 2048  # of each image, which are described while its pyramid is at hand


class Mosaic(NamedTuple):
    """A mosaic, with what its illustration needs. There are no pixels if no two images fit together."""

    joined: Joined
    pixels: np.ndarray | None  # as a viewer shows them
    outlines: dict[str, np.ndarray]  # (N, 2) points along each image's border


def _open_images(
    sources: ImageSet, settings: RegistrationSettings, left_out: dict[str, str], listener: Listener | None
) -> dict[str, WorkingImage]:
    """Open the images that can be read and have the usual bands, and add the others to `left_out`."""
    count = len(sources)
    if not MIN_JOINED_IMAGES <= count <= MAX_IMAGES:
        raise AnyviewError(f"a mosaic takes from {MIN_JOINED_IMAGES} to {MAX_IMAGES} pictures, not {count}")
    images = {}
    meter = Meter(listener, "features", count)
    for member in sources:
        try:
            image = WorkingImage(member.open(), settings.band, settings.describer)
            image.features.strongest(_PREPARED_KEYPOINTS)
            image.release_pyramids()
            images[member.name] = image
        except AnyviewError as error:
            left_out[member.name] = reason_left_out(member, error)
        meter.advance(1)
    if not images:
        raise AnyviewError("{}: {}".format(*next(iter(left_out.items()))))

    ((usual, _),) = Counter(describe_bands(image.original) for image in images.values()).most_common(1)
    like = next(image.original for image in images.values() if describe_bands(image.original) == usual)
    check_band(settings.band, like)
    for name, image in images.items():
        try:
            check_same_bands(image.original, like)
        except AnyviewError as error:
            left_out[name] = str(error)
    return {name: image for name, image in images.items() if name not in left_out}


def _are_labels(images: Sequence[Image]) -> bool:
    """Tell whether all hold labels with one meaning. Photos that were each reduced to a palette do not."""
    meanings = {(image.metadata.palette, image.metadata.is_white_zero, image.dtype) for image in images}
    return len(meanings) == 1 and all(map(is_clearly_labels, images))


def _pixel_size(central: Image, canvas: Canvas) -> PixelSize | None:
    size = central.metadata.pixel_size
    if size is None or canvas.sphere is not None:
        return None
    return PixelSize(size.x / canvas.scale, size.y / canvas.scale, size.unit)


def _warnings(names: Sequence[str], layout: MosaicLayout, canvas: Canvas) -> list[str]:
    warnings = [
        f"{names[a]} and {names[b]} seem to overlap, but the other links outvote that"
        for a, b in (link.ends for link in layout.rejected)
    ]
    if canvas.scale < 1:
        warnings.append(f"the mosaic is drawn at {canvas.scale:.0%} of its full size, to fit in memory")
    return warnings


def make_mosaic(
    sources: ImageSet, path: Path, staged: Path, settings: RegistrationSettings, listener: Listener | None
) -> Mosaic:
    """Join the images, and write the mosaic for `path` at `staged`, unless no two of them fit together."""
    left_out: dict[str, str] = {}
    opened = _open_images(sources, settings, left_out, listener)
    names, images = list(opened), list(opened.values())
    are_labels = _are_labels([image.original for image in images])
    like = (images[0].original if are_labels else images[0].shown).without_alpha()
    check_image_writable(path, like)

    options = settings.match_options
    if not options.exhaustive:  # neighbours in a mosaic are seen from much the same side
        options = replace(options, tilts=())
    links = find_links(images, options, settings.seed, listener)
    linked = {end for link in links for end in link.ends}
    left_out |= {
        name: "overlaps none of the others" for index, name in enumerate(names) if index not in linked
    }
    matrices: dict[str, np.ndarray | None] = dict.fromkeys(sources.names)
    nothing = Mosaic(
        Joined(out=path, matrices=matrices, left_out=left_out, warnings=sources.warnings), None, {}
    )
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

    tile = blend(images, canvas, like, are_labels, listener)
    grid = PixelGrid(canvas.size, pixel_size=_pixel_size(images[layout.centre].original, canvas))
    write_image(staged, like, grid=grid, tiles=[tile])
    joined = Joined(
        out=path,
        matrices=matrices | {names[index]: matrix for index, matrix in canvas.matrices.items()},
        left_out=left_out,
        warnings=[*sources.warnings, *_warnings(names, layout, canvas)],
        error=float(np.median(layout.errors)),
        projection="plane" if canvas.sphere is None else "sphere",
    )
    outlines = {names[index]: canvas.outline(index, sizes[index]) for index in canvas.matrices}
    shown = Image.from_array(tile.pixels, ("y", "x", "channel"), like.metadata).shown()
    return Mosaic(joined, shown.read_values(), outlines)
