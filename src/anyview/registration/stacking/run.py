"""A stack's folder: frames/, the combined picture, and stack.json, which says what is ours."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.matching.features.describer import Describer
from anyview.matching.matcher import checked_effort
from anyview.matching.options import Effort
from anyview.media.images.raster_files import write_raster
from anyview.progress import Listener, Meter
from anyview.registration.alignment import Alignment
from anyview.registration.joined import Joined
from anyview.registration.sampling.working_image import WorkingImage, check_band
from anyview.registration.sources import Pictures, Sources, mismatch
from anyview.registration.stacking.combine import Combiner
from anyview.registration.stacking.frames import FrameAligner
from anyview.storage import own_record, refuse_foreign, refuse_overwriting, write_atomically

RECORD, FRAMES, CHECK = "stack.json", "frames", "check.jpg"
_FORMAT, _VERSION = "anyview-stack", 1
_FEWEST_KEYPOINTS = 15


def _file_name(name: str, sources: Sources) -> str:
    """Never in a format that would lose detail a second time."""
    if name.lower().endswith((".tif", ".tiff", ".png")):
        return f"{FRAMES}/{name}"
    is_photo = sources.is_video if sources.file else name.lower().endswith((".jpg", ".jpeg", ".webp", ".bmp"))
    return f"{FRAMES}/{name}.{'png' if is_photo else 'tif'}"


def _earlier_files(out: Path) -> set[str]:
    with suppress(KeyError, TypeError):
        return {RECORD, *own_record(out / RECORD, _FORMAT)["files"]}
    return set()


def _write_record(out: Path, **record: object) -> None:
    content = json.dumps({"format": _FORMAT, "version": _VERSION, **record}, default=np.ndarray.tolist)
    write_atomically(out / RECORD, content.encode())


def _reference(
    sources: Sources, wanted: str | int | None, band: int | None, describer: Describer
) -> tuple[str, WorkingImage]:
    """By default the first frame that has something to match."""
    for name, read in sources:
        if wanted is None:
            with suppress(AnyviewError):
                subject = WorkingImage(read(), band, describer)
                if len(subject.stars) > 5 or len(subject.features.keypoints.points) >= _FEWEST_KEYPOINTS:
                    return name, subject
        elif (
            name in (str(wanted), str(wanted).zfill(6))
            or sources.items.get(name) is wanted
            or _is_file(sources, name, wanted)
        ):
            return name, WorkingImage(read(), band, describer)
    raise AnyviewError(
        "no frame can be read and has detail enough to align the others to"
        if wanted is None
        else f"{wanted}: the reference is not among the frames; give a file's name, or a number from 0"
    )


def _is_file(sources: Sources, name: str, wanted: object) -> bool:
    return isinstance(path := sources.items.get(name), Path) and path.resolve() == Path(str(wanted)).resolve()


@full_precision_inference()
def stack_frames(
    frames: Pictures,
    out: Path,
    wanted: str | int | None,
    transform: str,
    combine: str | None,
    band: int | None,
    matching: tuple[Describer, Effort, int],
    listener: Listener | None,
    watch: Callable[[WorkingImage, Alignment, WorkingImage], object],
) -> Joined:
    """`watch` sees each frame that is aligned, with its alignment and the reference."""
    if combine not in (None, "mean", "median"):
        raise AnyviewError(f"combine must be mean or median, not {combine!r}")
    earlier, combined = _earlier_files(out), f"{combine}.tif"
    ours = {(out / name).resolve() for name in earlier}
    is_inside = isinstance(frames, str | Path) and not Path(frames).resolve().is_relative_to(
        out.resolve() / FRAMES
    )
    sources = Sources(frames, lambda path: is_inside and path.resolve() in ours)
    names = [source.name for source in sources]
    if len(names) < 2:
        raise AnyviewError(f"{sources.file or 'the stack'}: needs at least 2 frames, and holds {len(names)}")
    files = [*(_file_name(name, sources) for name in names), CHECK, *[combined] * bool(combine)]
    refuse_overwriting([out / name for name in files], sources.inputs)
    refuse_foreign(out, sorted({RECORD, *files} - earlier))
    reference_name, reference = _reference(sources, wanted, band, matching[0])
    like = reference.raster
    check_band(band, like)
    _write_record(out, files=sorted({*earlier, *files}))

    aligner, meter = (
        FrameAligner(reference, transform, checked_effort(matching[1]), matching[2]),
        Meter(listener, "frames", len(names)),
    )
    combiner = Combiner(like, combine, out) if combine else None
    matrices, left_out = dict[str, np.ndarray | None].fromkeys(names), dict[str, str]()
    errors, indirect, written = [], [], {RECORD, CHECK}
    for name, read in sources:
        frame, found = (
            reference,
            Alignment(verified=True, matrix=np.eye(3), moving_size=reference.size, fixed_grid=like.grid),
        )
        try:
            if name != reference_name:
                frame = WorkingImage(read(), band, matching[0])
                if combine and (unlike := mismatch(frame.raster, like)):
                    raise AnyviewError(unlike)
                _, found, is_indirect = aligner.align(frame)
                errors.append(found.error or 0)
                indirect += [name] * is_indirect
        except AnyviewError as error:
            left_out[name] = str(error).removeprefix(f"{sources.items.get(name)}: ")
        else:
            tiles, matrices[name] = list(found._tiles(frame.raster, False)), found.matrix
            write_raster(out / _file_name(name, sources), frame.raster, like.grid, tiles)
            written.add(_file_name(name, sources))
            watch(frame, found, reference)
            if combiner:
                combiner.add([tile._replace(pixels=_with_bands(tile.pixels, like.bands)) for tile in tiles])
        meter.advance(1)
    if combiner:
        write_raster(out / combined, like, like.grid, [combiner.result()])
        written.add(combined)
    inputs = {path.resolve() for path in sources.inputs if isinstance(path, Path)}
    for stale in ((out / name).resolve() for name in earlier - written):
        if stale.is_relative_to(out.resolve()) and stale not in inputs:
            stale.unlink(missing_ok=True)
    _write_record(out, files=sorted(written), reference=reference_name, matrices=matrices, left_out=left_out)
    warnings = [*like.warnings]
    if indirect:
        warnings.append(
            f"{len(indirect)} frames, from {indirect[0]} on, match only other frames, and may drift"
        )
    error_px = float(np.median(errors)) if errors else None
    return Joined(out=out, matrices=matrices, left_out=left_out, warnings=warnings, error=error_px)


def _with_bands(pixels: np.ndarray, count: int) -> np.ndarray:
    """Frames may differ from the reference by an alpha band."""
    if pixels.shape[2] >= count:
        return pixels[..., :count]
    return np.dstack(
        [pixels, np.full_like(pixels[..., 0], np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1)]
    )
