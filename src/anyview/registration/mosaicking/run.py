"""A mosaic's stages in order: open the images, arrange them, even their exposure, and blend."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet
from anyview.media.images import (
    Image,
    PixelGrid,
    Tile,
    assembled,
    check_image_writable,
    check_size,
    write_image,
)
from anyview.media.images.limits import check_samples
from anyview.media.images.metadata import Pyramid
from anyview.media.maps import METRES_PER_DEGREE, shifted_georeferencing
from anyview.media.tables.tile_positions import read_tile_positions
from anyview.progress import Listener
from anyview.registration.mosaicking.arrangement import Arrangement, Arranger
from anyview.registration.mosaicking.drawing.blend import MosaicPlacement
from anyview.registration.mosaicking.drawing.canvas import Canvas, canvas_for
from anyview.registration.mosaicking.drawing.exposure import EXPOSURES, are_photos, find_gains
from anyview.registration.mosaicking.drawing.seams import seam_weights
from anyview.registration.mosaicking.linking.pairs import overlapping_pairs
from anyview.registration.mosaicking.placing.claims import Positions, stage_positions
from anyview.registration.mosaicking.placing.layout import MosaicLayout
from anyview.registration.mosaicking.sources import Sources
from anyview.registration.sampling.labels import are_clearly_labels
from anyview.registration.sets.joined import MIN_JOINED_IMAGES, Joined
from anyview.registration.settings import RegistrationSettings

MosaicTransform = Literal["auto", "translation", "rigid", "similarity", "rotation", "affine", "homography"]
_MIN_FLIGHT_SPREAD_METRES = 5  # the fixes of a camera that stays in one spot wander less
_PREVIEW_SIDE = 2400  # pixels, at most
_KEPT_BYTES = 100_000_000  # a larger mosaic that is written stays only in its file
_PYRAMID_SIDE = 4096  # pixels; a TIFF with a longer side gets a pyramid


@dataclass(frozen=True)
class MosaicRequest:
    """The arguments of `mosaic` that no other job has."""

    path: Path | None
    transform: str
    exposure: str
    positions: str | os.PathLike[str] | None

    def __post_init__(self) -> None:
        for name, value, allowed in (
            ("transform", self.transform, get_args(MosaicTransform)),
            ("exposure", self.exposure, EXPOSURES),
        ):
            if value not in allowed:
                raise AnyviewError(f"a mosaic's {name} must be one of {', '.join(allowed)}, not {value!r}")


class Mosaic(NamedTuple):
    """A mosaic, with what its illustration needs. There is no preview if no two images fit together."""

    joined: Joined
    preview: np.ndarray | None  # a small copy, as a viewer shows it
    outlines: dict[str, np.ndarray]  # (N, 2) points along each image's border, in the preview


def _are_labels(sources: Sources) -> bool:
    """Tell whether all hold labels with one meaning. Photos that were each reduced to a palette do not."""
    meanings = {(source.metadata.palette, source.metadata.is_white_zero) for source in sources.all}
    return len(meanings) == 1 and are_clearly_labels(source.member.open() for source in sources.all)


def _positions(request: MosaicRequest, images: ImageSet, sources: Sources) -> Positions | None:
    if request.positions is None:
        return stage_positions([source.metadata for source in sources.all])
    stated = read_tile_positions(Path(request.positions), images.names)
    places = {index: np.array(stated[name]) for index, name in enumerate(sources.names) if name in stated}
    return Positions(places, np.eye(2)) if len(places) >= MIN_JOINED_IMAGES else None


def _grid(sources: Sources, arrangement: Arrangement, layout: MosaicLayout, canvas: Canvas) -> PixelGrid:
    if arrangement.map_image is not None:
        place = sources.all[arrangement.map_image].metadata.georeferencing
        return PixelGrid(canvas.size, place and shifted_georeferencing(place, *canvas.origin.tolist()))
    return PixelGrid(
        canvas.size,
        pixel_size=sources.all[layout.centre].metadata.pixel_size if canvas.sphere is None else None,
    )


def _warnings(sources: Sources, arrangement: Arrangement, layout: MosaicLayout) -> list[str]:
    names = sources.names
    warnings = [
        f"{names[a]} and {names[b]} seem to overlap, but the other links outvote that"
        for a, b in (link.ends for link in layout.rejected)
    ]
    if arrangement.unmatched:
        unmatched = ", ".join(names[index] for index in arrangement.unmatched)
        warnings.append(f"{unmatched}: matched no neighbour, and lie where {arrangement.placed_by} put them")
    return warnings


def _aerial_advice(sources: Sources) -> list[str]:
    """Point to `orthophoto` for photos with GPS that were taken from places apart, and not from one spot."""
    exifs = [source.metadata.exif for source in sources.all]
    fixes = np.array([(exif.longitude, exif.latitude) for exif in exifs if math.isfinite(exif.latitude)])
    if len(fixes) < max(3, len(exifs) / 2):
        return []
    metres = METRES_PER_DEGREE * fixes.std(0) * (math.cos(math.radians(fixes[0, 1])), 1)
    if np.linalg.norm(metres) < _MIN_FLIGHT_SPREAD_METRES:
        return []
    return [
        "these photos have GPS and were taken from places apart; a mosaic is not on the map and cuts tall "
        "things at its seams, so for a flight use `anyview reconstruct` and then `anyview orthophoto`"
    ]


class _Preview:
    """Keeps every so-manyth pixel of the tiles that pass through it."""

    def __init__(self, size: tuple[int, int], like: Image) -> None:
        self.step, self._like = math.ceil(max(size) / _PREVIEW_SIDE), like
        self._pixels = np.zeros(
            (*(math.ceil(side / self.step) for side in size[::-1]), like.bands), like.dtype
        )

    def passing(self, tiles: Iterable[Tile]) -> Iterator[Tile]:
        for tile in tiles:
            kept = tile.pixels[-tile.top % self.step :: self.step, -tile.left % self.step :: self.step]
            top, left = math.ceil(tile.top / self.step), math.ceil(tile.left / self.step)
            self._pixels[top : top + kept.shape[0], left : left + kept.shape[1]] = kept
            yield tile

    def shown(self) -> np.ndarray:
        return (
            Image.from_array(self._pixels, ("y", "x", "channel"), self._like.metadata).shown().read_values()
        )


def make_mosaic(
    images: ImageSet,
    request: MosaicRequest,
    staged: Path | None,
    settings: RegistrationSettings,
    listener: Listener | None,
) -> Mosaic:
    """Join the images and, unless no two fit together, write the mosaic for `request.path` at `staged`."""
    sources = Sources(images, settings, listener)
    names, are_labels = sources.names, _are_labels(sources)
    like = (sources.like if are_labels else sources.like.shown()).without_alpha()
    if request.path is not None:
        check_image_writable(request.path, like, PixelGrid(like.size))
    arrangement = Arranger(sources, request.transform, settings, listener).arrange(
        _positions(request, images, sources)
    )
    left_out = sources.left_out | {names[index]: reason for index, reason in arrangement.left_out.items()}
    nothing = Joined(
        out=request.path,
        matrices=dict.fromkeys(images.names),
        left_out=left_out,
        warnings=[*images.warnings, *sources.warnings, *_aerial_advice(sources)],
    )
    if (layout := arrangement.layout) is None:
        return Mosaic(nothing, None, {})
    canvas = canvas_for(layout, sources.sizes)
    for index in sorted(layout.placed.matrices.keys() - canvas.matrices.keys()):
        left_out[names[index]] = "lies too steeply for the mosaic's plane"
    if len(canvas.matrices) < MIN_JOINED_IMAGES:
        left_out |= {names[index]: "overlaps only pictures that are left out" for index in canvas.matrices}
        return Mosaic(nothing, None, {})
    grid = _grid(sources, arrangement, layout, canvas)
    if request.path is None:
        check_size("the mosaic, which has no `out` to be written to by tiles", *grid.size)
        check_samples("the mosaic", math.prod(grid.size) * like.bands)
    else:
        check_image_writable(request.path, like, grid)

    is_stage, gains = layout.kind == "translation", {}
    is_photo = are_photos(sources.like.shown(), [source.metadata for source in sources.all], layout.kind)
    if not are_labels and (request.exposure == "even" or (request.exposure == "auto" and is_photo)):
        overlaps = overlapping_pairs(canvas.matrices, sources.sizes, canvas.sphere is not None)
        gains = find_gains(sources, overlaps, is_stage, request.exposure)
    seams = {} if is_stage or are_labels else seam_weights(sources, canvas, gains)
    on_canvas = {names[index]: index for index in canvas.matrices}
    placement = MosaicPlacement(canvas, [*map(on_canvas.get, images.names)], seams, settings.mask)

    def drawn(index: int) -> Image:
        image = sources.all[index].member.open()
        return image if are_labels else image.shown()

    preview = _Preview(grid.size, like)
    tiles: Iterable[Tile] = preview.passing(placement.tiles(drawn, like, gains, are_labels, listener))
    is_kept = staged is None or math.prod(grid.size) * like.bands * like.dtype.itemsize < _KEPT_BYTES
    tiles = list(tiles) if is_kept else tiles
    if staged is not None:
        pyramid: Pyramid = None if max(grid.size) <= _PYRAMID_SIDE else "nearest" if are_labels else "mean"
        write_image(staged, like, grid=grid, tiles=tiles, pyramid=pyramid)
    joined = replace(
        nothing,
        matrices={name: canvas.matrices.get(on_canvas.get(name, -1)) for name in images.names},
        warnings=[*nothing.warnings, *_warnings(sources, arrangement, layout)],
        transform=layout.kind,
        error=float(np.median(layout.errors)) if len(layout.errors) else None,
        gains={name: gains.get(on_canvas[name], 1.0) for name in images.names if name in on_canvas},
        projection="plane" if canvas.sphere is None else "sphere",
        distortion=canvas.distortion,
        pixels=assembled(tiles, grid.size, like.bands, like.dtype)
        if is_kept
        else request.path and request.path.absolute(),
        placement=placement,
    )
    outlines = {name: canvas.outline(index) / preview.step for name, index in on_canvas.items()}
    return Mosaic(joined, preview.shown(), outlines)
