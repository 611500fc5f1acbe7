"""A stack's stages in order, and its folder: frames/, the combined image, check.jpg and stack.json."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.media.images.raster_files import write_raster
from anyview.output import Output, digest, write_record
from anyview.progress import Listener, Meter
from anyview.registration.alignment import Alignment, aligned_tiles
from anyview.registration.geometry.transforms import checked_transform
from anyview.registration.joined import MIN_JOINED_IMAGES, Joined, placed_count
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.settings import RegistrationSettings
from anyview.registration.sources import Source, Sources, check_same_bands
from anyview.registration.stacking.combine import COMBINE_METHODS, Combiner
from anyview.registration.stacking.frames import AlignedFrame, FrameAligner
from anyview.registration.stacking.reference import Reference, choose_reference

CHECK_FILE = "check.jpg"
_RECORD_FILE = "stack.json"
_FRAMES_FOLDER = "frames"
_FORMAT = "anyview-stack"
_VERSION = 1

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


def _frame_file(name: str, frames: Sources) -> str:
    """Name an aligned frame's file, in a format that does not lose detail a second time."""
    if name.lower().endswith((".tif", ".tiff", ".png")):
        return f"{_FRAMES_FOLDER}/{name}"
    is_8_bit = frames.is_video or name.lower().endswith((".jpg", ".jpeg", ".webp", ".bmp"))
    return f"{_FRAMES_FOLDER}/{name}.{'png' if is_8_bit else 'tif'}"


def _claim_files(out: Output, request: StackRequest, frame_files: dict[str, str]) -> None:
    ((commonest, count),) = Counter(frame_files.values()).most_common(1)
    if count > 1:
        raise AnyviewError(f"{request.folder / commonest}: would hold two of the frames; rename one of them")
    out.claim(_RECORD_FILE, CHECK_FILE, *frame_files.values())
    if request.combine:
        out.claim(request.combined_file)


def _basis(frames: Sources, reference: Reference, transform: str, settings: RegistrationSettings) -> str:
    """Digest all that the aligned frames depend on. How they are combined is not part of it."""
    matching = settings.band, settings.describer.fingerprint, settings.match_options, settings.seed
    return digest(frames.content_hashes(), reference.name, transform, matching)


def _aligned_frame(
    source: Source,
    reference: Reference,
    aligner: FrameAligner,
    request: StackRequest,
    settings: RegistrationSettings,
) -> AlignedFrame:
    like = reference.image.raster
    if source.name == reference.name:
        identity = Alignment(
            verified=True, matrix=np.eye(3), moving_size=like.grid.size, fixed_grid=like.grid
        )
        return AlignedFrame(reference.image, identity)
    raster = source.open()
    if request.combine:
        check_same_bands(raster, like)
    return aligner.align(WorkingImage(raster, settings.band, settings.describer))


@full_precision_inference()
def stack_frames(
    frames: Sources,
    out: Output,
    request: StackRequest,
    settings: RegistrationSettings,
    listener: Listener | None,
    watch: FrameWatcher,
) -> Joined:
    """Align the frames, and stage all of the folder but `CHECK_FILE`, which the caller draws.

    `watch` is given each frame that is aligned, its alignment and the reference.
    """
    frame_files = {source.name: _frame_file(source.name, frames) for source in frames}
    if len(frame_files) < MIN_JOINED_IMAGES:
        raise AnyviewError(
            f"{frames.file or 'the stack'}: needs at least {MIN_JOINED_IMAGES} frames, "
            f"and holds {len(frame_files)}"
        )
    _claim_files(out, request, frame_files)
    reference = choose_reference(frames, request.reference, settings)
    like = reference.image.raster
    check_band(settings.band, like)
    out.basis = _basis(frames, reference, request.transform, settings)
    out.refuse_stale()

    aligner = FrameAligner(reference.image, request.transform, settings.match_options, settings.seed)
    combiner = Combiner(like, request.combine, out.scratch()) if request.combine else None
    matrices: dict[str, np.ndarray | None] = dict.fromkeys(frame_files)
    left_out: dict[str, str] = {}
    errors, chained = [], []
    meter = Meter(listener, "frames", len(frame_files))
    for source in frames:
        try:
            frame = _aligned_frame(source, reference, aligner, request, settings)
            tiles = list(aligned_tiles(frame.alignment, frame.image.raster, nearest=False))
        except AnyviewError as error:
            left_out[source.name] = frames.reason(source.name, error)
        else:
            matrices[source.name] = frame.alignment.matrix
            if frame.alignment.error is not None:
                errors.append(frame.alignment.error)
            if frame.is_chained:
                chained.append(source.name)
            write_raster(out.stage(frame_files[source.name]), frame.image.raster, like.grid, tiles)
            watch(frame.image, frame.alignment, reference.image)
            if combiner:
                combiner.add(tiles)
        meter.advance(1)

    warnings = list(like.warnings)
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
        write_raster(out.stage(request.combined_file), like, like.grid, [combiner.result()])
        files.append(request.combined_file)
    record = {"files": sorted(files), "reference": reference.name, "matrices": matrices, "left_out": left_out}
    write_record(out.stage(_RECORD_FILE), _FORMAT, _VERSION, **record)
    return result
