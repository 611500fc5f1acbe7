"""The files of a stack's folder: frames/, the whole stack again, the combined image and stack.json."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet, Member
from anyview.media.images import Image, PixelGrid, Tile, assembled, write_image
from anyview.media.images.formats.spool import Spool
from anyview.media.video import writing_video
from anyview.output import Output, content_hash, digest, write_record
from anyview.registration.sets.joined import Joined

CHECK_FILE = "check.jpg"
_RECORD_FILE = "stack.json"
_FRAMES_FOLDER = "frames"
_FORMAT = "anyview-stack"
_VERSION = 1
_PNG_SOURCES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")  # formats whose pixels a PNG always holds
_VIDEO_OPTIONS = {"crf": "16", "preset": "veryfast"}

FrameSink = Callable[[np.ndarray], object]


def _frame_file(name: str, is_video: bool, grid: PixelGrid) -> str:
    """Name an aligned frame's file, in a format that holds the grid and loses no detail a second time."""
    suffix = Path(name).suffix.lower()
    fits_png = (is_video or suffix in _PNG_SOURCES) and not grid.georeferencing
    if suffix in (".tif", ".tiff") or (suffix == ".png" and fits_png):
        return f"{_FRAMES_FOLDER}/{name}"
    return f"{_FRAMES_FOLDER}/{name}.{'png' if fits_png else 'tif'}"


def _whole_file(frames: ImageSet) -> str | None:
    """Name the file that holds all the aligned frames, if one file held them as they came."""
    if frames.is_video:
        return "aligned.mp4"
    if frames.whole is None:
        return None
    return "aligned.ome.tif" if frames.whole.image.metadata.tiff.dialect == "ome" else "aligned.tif"


def _content_hashes(frames: ImageSet) -> list[str | None]:
    """Hash the files, and the frames that are in none. What cannot be read is left out later."""

    def hashed(source: Path | Member) -> str | None:
        try:
            return content_hash(source if isinstance(source, Path) else source.open().read_values())
        except AnyviewError:
            return None

    in_memory = [] if frames.file else [member for member in frames if member.path is None]
    return [*map(hashed, frames.inputs), *map(hashed, in_memory)]


class StackFiles:
    """Stages all of the folder but `CHECK_FILE`, which the caller draws. Its names are claimed at once.

    `basis` is all else that the aligned frames depend on. How they are combined is not part of it.
    """

    def __init__(
        self, out: Output, frames: ImageSet, grid: PixelGrid, combine: str | None, basis: object
    ) -> None:
        self._out, self._frames, self._grid = out, frames, grid
        self._frame_files = {name: _frame_file(name, frames.is_video, grid) for name in frames.names}
        self._whole_file, self._combined_file = _whole_file(frames), combine and f"{combine}.tif"
        self._staged = [_RECORD_FILE, CHECK_FILE]
        self._add_to_whole: FrameSink | None = None
        self._blank = np.empty(0)
        ((commonest, count),) = Counter(self._frame_files.values()).most_common(1)
        if count > 1:
            raise AnyviewError(f"{commonest}: would hold two of the frames; rename one of them")
        out.claim(
            *self._staged, *self._frame_files.values(), *filter(None, (self._whole_file, self._combined_file))
        )
        out.basis = digest(frames.names, _content_hashes(frames), grid, basis)
        out.refuse_stale()

    def _stage(self, name: str) -> Path:
        self._staged.append(name)
        return self._out.stage(name)

    @contextmanager
    def writing_frames(self) -> Iterator[None]:
        """Inside this, every frame is added or skipped, in order."""
        with ExitStack() as stack:
            (width, height), whole = self._grid.size, self._frames.whole
            if self._whole_file and whole is None:
                path, fps = self._stage(self._whole_file), self._frames.fps
                self._add_to_whole = stack.enter_context(writing_video(path, fps, _VIDEO_OPTIONS))
                self._blank = np.zeros((height, width, 3), np.uint8)
            elif whole is not None:
                self._add_to_whole = stack.enter_context(self._writing_hyperstack())
                bands = whole.image.bands // whole.image.length(whole.axis)
                self._blank = np.full(
                    (height, width, bands), whole.image.metadata.nodata or 0, whole.image.dtype
                )
            yield

    @contextmanager
    def _writing_hyperstack(self) -> Iterator[FrameSink]:
        assert self._frames.whole is not None and self._whole_file is not None
        image, axis = self._frames.whole
        numbers = np.arange(image.bands).reshape(image.band_numbers.shape)
        with Spool(self._out.scratch(), self._grid.size, image.dtype) as spool:
            about = image.metadata.on_grid(self._grid)
            aligned = replace(image, source=spool, band_numbers=numbers, metadata=about)
            bands = (
                aligned.select(**{axis: index}).band_numbers.ravel() for index in range(image.length(axis))
            )
            yield lambda pixels: spool.write(next(bands), 0, 0, pixels)
            write_image(self._stage(self._whole_file), aligned)

    def add(self, name: str, image: Image, tiles: list[Tile]) -> None:
        """Write one aligned frame, which has the axes and metadata of `image`."""
        write_image(
            self._stage(self._frame_files[name]), image, grid=self._grid, tiles=tiles, keeps_exif=True
        )
        if self._add_to_whole:
            self._add_to_whole(assembled(tiles, self._grid.size, image.bands, image.dtype))

    def skip(self) -> None:
        """A frame that is left out stays blank in the whole stack, so that the others keep their times."""
        if self._add_to_whole:
            self._add_to_whole(self._blank)

    def finish(self, joined: Joined, reference: str | None, like: Image, combined: Tile | None) -> None:
        if combined is not None and self._combined_file:
            write_image(self._stage(self._combined_file), like, grid=self._grid, tiles=[combined])
        record: dict[str, object] = {
            "files": sorted(self._staged),
            "reference": reference,
            "transform": joined.transform,
        }
        record |= {"matrices": joined.matrices, "left_out": joined.left_out}
        write_record(self._out.stage(_RECORD_FILE), _FORMAT, _VERSION, **record)
