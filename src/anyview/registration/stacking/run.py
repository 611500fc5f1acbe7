"""A stack's stages in order: choose a reference, track the frames, fit one kind of transform, and warp."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError
from anyview.matching.extraction import Features
from anyview.media.image_sets import ImageSet
from anyview.media.images import Image, PixelGrid, Tile
from anyview.output import Output, content_hash
from anyview.progress import Listener, Meter
from anyview.registration.alignment import Alignment, aligned_tiles
from anyview.registration.geometry.transforms import checked_transform
from anyview.registration.sampling.labels import are_clearly_labels
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.sets.joined import MIN_JOINED_IMAGES, Joined
from anyview.registration.sets.members import check_same_bands, grouped_warnings, reason_left_out, some_names
from anyview.registration.settings import RegistrationSettings
from anyview.registration.stacking.combine import COMBINE_METHODS, Combiner, check_combinable
from anyview.registration.stacking.files import StackFiles
from anyview.registration.stacking.frames import StackPlacement, align_frame, identity, simplest_transform
from anyview.registration.stacking.reference import Reference, choose_reference
from anyview.registration.stacking.tracking import Tracker, Tracks

FrameWatcher = Callable[[WorkingImage, Alignment, WorkingImage], object]


@dataclass(frozen=True)
class StackRequest:
    """The arguments of `stack` that no other job has."""

    folder: Path | None
    reference: str | int | Features | None
    transform: str
    combine: str | None

    def __post_init__(self) -> None:
        checked_transform(self.transform)
        if self.combine not in (None, *COMBINE_METHODS):
            raise AnyviewError(f"combine must be one of {', '.join(COMBINE_METHODS)}, not {self.combine!r}")


def _basis(reference: Reference, transform: str, settings: RegistrationSettings) -> tuple[object, ...]:
    template = reference.name or content_hash(reference.image.overview.pixels)
    mask = None if settings.mask is None else content_hash(settings.mask.used)
    matching = settings.band, settings.describer.fingerprint, settings.match_options, settings.seed
    return template, transform, mask, matching


def _first_readable(frames: ImageSet) -> Image:
    for member in frames:
        with suppress(AnyviewError):
            return member.open()
    raise AnyviewError("none of the frames can be read")


def _on_grid(image: Image, grid: PixelGrid) -> Image:
    """An image that stands for results with the bands of `image` on that grid. Its values are never read."""
    blank = np.broadcast_to(np.zeros((), image.dtype), (*grid.size[::-1], 1))
    return replace(image, source=Image.from_array(blank, ("y", "x", "channel")).source)


def _tiles_to_combine(frame: WorkingImage, alignment: Alignment, stored_tiles: list[Tile]) -> Iterable[Tile]:
    """Give the values that a viewer shows, since a palette's indices cannot be averaged."""
    if frame.shown is frame.original:
        return stored_tiles
    return aligned_tiles(alignment, frame.shown, nearest=False)


def _warnings(frames: ImageSet, tracks: Tracks, alignments: dict[str, Alignment]) -> list[str]:
    warnings = [*frames.warnings, *grouped_warnings({name: one.warnings for name, one in alignments.items()})]
    if chained := [name for name in alignments if name in tracks.frames and tracks.frames[name].is_chained]:
        warnings.append(f"{some_names(chained)}: matched only other frames, and may drift")
    return warnings


def stack_frames(
    frames: ImageSet,
    out: Output | None,
    request: StackRequest,
    settings: RegistrationSettings,
    listener: Listener | None,
    watch: FrameWatcher | None,
) -> Joined:
    """Align the frames and, given an `out`, stage their files there.

    `watch` is given each frame that is aligned, its alignment and the reference.
    """
    fewest = 1 if isinstance(request.reference, Features) else MIN_JOINED_IMAGES
    if len(frames) < fewest:
        raise AnyviewError(
            f"{frames.file or 'the stack'}: needs at least {fewest} frames, and holds {len(frames)}"
        )

    reference = choose_reference(frames, request.reference, settings)
    grid = reference.image.original.grid
    sample = reference.image.original if reference.name else _first_readable(frames)
    like = reference.image.shown if reference.name else _on_grid(sample.shown(), grid)
    check_band(settings.band, like)
    if request.combine:
        check_combinable(like, request.combine, len(frames))
    files = out and StackFiles(
        out, frames, grid, request.combine, _basis(reference, request.transform, settings)
    )

    tracks = Tracker(reference, settings).track(frames, listener)
    is_chosen = request.transform == "auto"
    kind = (
        simplest_transform(tracks.frames.values(), reference.image.step) if is_chosen else request.transform
    )
    are_labels = are_clearly_labels([sample])
    alignments, left_out = dict[str, Alignment](), dict(tracks.left_out)
    meter = Meter(listener, "frames", len(frames))
    with (
        tempfile.TemporaryFile(dir=out.scratch() if out else None) as spool,
        files.writing_frames() if files else nullcontext(),
    ):
        combiner = Combiner(like, request.combine, spool) if request.combine else None
        for member in frames:
            try:
                if member.name in left_out:
                    raise AnyviewError(left_out[member.name])
                if member.name == reference.name:
                    frame = reference.image
                    alignment = replace(identity(frame, kind), warnings=frame.original.warnings)
                else:
                    frame = settings.working_image(member.open())
                    if combiner:
                        check_same_bands(frame.original, like)
                    alignment = align_frame(
                        frame, reference.image, tracks.frames[member.name], kind, is_chosen
                    )
                nearest = are_labels or bool(frame.original.metadata.palette)
                tiles = list(aligned_tiles(alignment, frame.original, nearest)) if files or combiner else []
            except AnyviewError as error:
                if member.name == reference.name:
                    raise
                left_out[member.name] = reason_left_out(member, error)
                if files:
                    files.skip()
            else:
                alignments[member.name] = alignment
                if files:
                    files.add(member.name, frame.original, tiles)
                if watch:
                    watch(frame, alignment, reference.image)
                if combiner:
                    combiner.add(_tiles_to_combine(frame, alignment, tiles))
            meter.advance(1)
        has_answer = len(alignments) >= fewest
        combined = combiner.result() if combiner and has_answer else None

    errors = [one.error for one in alignments.values() if one.error is not None]
    joined = Joined(
        out=request.folder,
        matrices={name: alignments[name].matrix if name in alignments else None for name in frames.names},
        left_out={name: left_out[name] for name in frames.names if name in left_out},
        warnings=_warnings(frames, tracks, alignments),
        transform=kind if has_answer else None,
        error=float(np.median(errors)) if errors else None,
        gains=dict.fromkeys(alignments, 1.0),
        pixels=combined and combined.pixels,
        placement=StackPlacement([*map(alignments.get, frames.names)]) if has_answer else None,
    )
    if files:
        files.finish(joined, reference.name, like, combined)
    return joined
