"""A stack's stages in order, and its folder: frames/, the combined image, check.jpg and stack.json."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet, Member
from anyview.media.images import PixelGrid, Tile, write_image
from anyview.output import Output, content_hash, digest, write_record
from anyview.progress import Listener, Meter
from anyview.registration.alignment import Alignment, aligned_tiles
from anyview.registration.geometry.transforms import checked_transform
from anyview.registration.joined import MIN_JOINED_IMAGES, Joined, placed_count
from anyview.registration.members import check_same_bands, reason_left_out
from anyview.registration.sampling.labels import is_clearly_labels
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.settings import RegistrationSettings
from anyview.registration.stacking.combine import COMBINE_METHODS, Combiner
from anyview.registration.stacking.frames import AlignedFrame, FrameAligner
from anyview.registration.stacking.reference import Reference, choose_reference

CHECK_FILE = "check.jpg"
_RECORD_FILE = "stack.json"
_FRAMES_FOLDER = "frames"
_FORMAT = "anyview-stack"
_VERSION = 1
_PNG_SOURCES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")  # formats whose pixels a PNG always holds

FrameWatcher = Callable[[WorkingImage, Alignment, WorkingImage], object]


@dataclass(frozen=True)
class StackRequest:
    """The arguments of `stack` that no other job has."""

    folder: Path
    reference: str | int | None
    transform: str
    combine: str | None

    def __post_init__(self) -> None:
        checked_transform(self.transform)
        if self.combine not in (None, *COMBINE_METHODS):
            raise AnyviewError(f"combine must be {' or '.join(COMBINE_METHODS)}, not {self.combine!r}")

    @property
    def combined_file(self) -> str:
        """The name of the combined image, if one is asked for."""
        return f"{self.combine}.tif"


def _frame_file(name: str, is_video: bool, grid: PixelGrid) -> str:
    """Name an aligned frame's file, in a format that holds the grid and loses no detail a second time."""
    suffix = Path(name).suffix.lower()
    fits_png = (is_video or suffix in _PNG_SOURCES) and not grid.georeferencing
    if suffix in (".tif", ".tiff") or (suffix == ".png" and fits_png):
        return f"{_FRAMES_FOLDER}/{name}"
    return f"{_FRAMES_FOLDER}/{name}.{'png' if fits_png else 'tif'}"


def _claim_files(out: Output, request: StackRequest, frame_files: dict[str, str]) -> None:
    ((commonest, count),) = Counter(frame_files.values()).most_common(1)
    if count > 1:
        raise AnyviewError(f"{request.folder / commonest}: would hold two of the frames; rename one of them")
    out.claim(_RECORD_FILE, CHECK_FILE, *frame_files.values())
    if request.combine:
        out.claim(request.combined_file)


def _content_hashes(frames: ImageSet) -> list[str | None]:
    """Hash the files, and the frames that are in none. What cannot be read is left out later."""

    def hashed(source: Path | Member) -> str | None:
        try:
            return content_hash(source if isinstance(source, Path) else source.open().read_values())
        except AnyviewError:
            return None

    in_memory = [] if frames.file else [member for member in frames if member.path is None]
    return [*map(hashed, frames.inputs), *map(hashed, in_memory)]


def _basis(frames: ImageSet, reference: Reference, transform: str, settings: RegistrationSettings) -> str:
    """Digest all that the aligned frames depend on. How they are combined is not part of it."""
    matching = settings.band, settings.describer.fingerprint, settings.match_options, settings.seed
    return digest(
        frames.names,
        _content_hashes(frames),
        reference.name,
        reference.image.original.grid,
        transform,
        matching,
    )


def _aligned_frame(
    member: Member,
    reference: Reference,
    aligner: FrameAligner,
    request: StackRequest,
    settings: RegistrationSettings,
) -> AlignedFrame:
    like = reference.image.original
    if member.name == reference.name:
        identity = Alignment(verified=True, matrix=np.eye(3), moving_size=like.size, fixed_grid=like.grid)
        return AlignedFrame(reference.image, identity)
    image = member.open()
    if request.combine:
        check_same_bands(image, like)
    return aligner.align(WorkingImage(image, settings.band, settings.describer))


def _tiles_to_combine(frame: AlignedFrame, stored_tiles: list[Tile]) -> Iterable[Tile]:
    """Give the values that a viewer shows, since a palette's indices cannot be averaged."""
    if frame.image.shown is frame.image.original:
        return stored_tiles
    return aligned_tiles(frame.alignment, frame.image.shown, nearest=False)


def stack_frames(
    frames: ImageSet,
    out: Output,
    request: StackRequest,
    settings: RegistrationSettings,
    listener: Listener | None,
    watch: FrameWatcher,
) -> Joined:
    """Align the frames, and stage all of the folder but `CHECK_FILE`, which the caller draws.

    `watch` is given each frame that is aligned, its alignment and the reference.
    """
    if len(frames) < MIN_JOINED_IMAGES:
        holder = frames.file or "the stack"
        raise AnyviewError(f"{holder}: needs at least {MIN_JOINED_IMAGES} frames, and holds {len(frames)}")
    reference = choose_reference(frames, request.reference, settings)
    like = reference.image.shown
    check_band(settings.band, like)
    frame_files = {name: _frame_file(name, frames.is_video, like.grid) for name in frames.names}
    _claim_files(out, request, frame_files)
    out.basis = _basis(frames, reference, request.transform, settings)
    out.refuse_stale()

    aligner = FrameAligner(reference.image, request.transform, settings.match_options, settings.seed)
    combiner = Combiner(like, request.combine, out.scratch()) if request.combine else None
    matrices: dict[str, np.ndarray | None] = dict.fromkeys(frame_files)
    left_out: dict[str, str] = {}
    errors, chained = [], []
    meter = Meter(listener, "frames", len(frame_files))
    for member in frames:
        try:
            frame = _aligned_frame(member, reference, aligner, request, settings)
            image = frame.image.original
            tiles = list(aligned_tiles(frame.alignment, image, nearest=is_clearly_labels(image)))
        except AnyviewError as error:
            if member.name == reference.name:
                raise
            left_out[member.name] = reason_left_out(member, error)
        else:
            matrices[member.name] = frame.alignment.matrix
            if frame.alignment.error is not None:
                errors.append(frame.alignment.error)
            if frame.is_chained:
                chained.append(member.name)
            write_image(out.stage(frame_files[member.name]), image, grid=like.grid, tiles=tiles)
            watch(frame.image, frame.alignment, reference.image)
            if combiner:
                combiner.add(_tiles_to_combine(frame, tiles))
        meter.advance(1)

    warnings = [*frames.warnings, *like.warnings]
    if chained:
        warnings.append(
            f"{len(chained)} frames, from {chained[0]} on, match only other frames, and may drift"
        )
    median_error = float(np.median(errors)) if errors else None
    result = Joined(
        out=request.folder, matrices=matrices, left_out=left_out, warnings=warnings, error=median_error
    )
    files = [_RECORD_FILE, CHECK_FILE, *(file for name, file in frame_files.items() if name not in left_out)]
    if combiner and placed_count(result) >= MIN_JOINED_IMAGES:
        write_image(out.stage(request.combined_file), like, grid=like.grid, tiles=[combiner.result()])
        files.append(request.combined_file)
    record = {"files": sorted(files), "reference": reference.name, "matrices": matrices, "left_out": left_out}
    write_record(out.stage(_RECORD_FILE), _FORMAT, _VERSION, **record)
    return result
