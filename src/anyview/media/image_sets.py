"""The images of a stack or a mosaic, by name: a folder, a list, an array, a file of many, or a video."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images import Axis, Image, ImageSource, expand_folders, is_tiff, open_image, source_files
from anyview.media.images.formats.raw import is_raw
from anyview.media.images.formats.tiff.planes import TiffPlanes
from anyview.media.images.formats.tiff.reading import TiffReader, without_slide_extras
from anyview.media.images.formats.tiff.series import Series
from anyview.media.video import stream_frames
from anyview.output import without_results

_logger = logging.getLogger(__name__)
_NTSC_DENOMINATOR = 1001
ImageSetSource = str | os.PathLike[str] | Image | Iterable[ImageSource]


class Member(NamedTuple):
    """One image of a set."""

    name: str  # a file's name, or a number of six digits
    open: Callable[[], Image]
    path: Path | None = None  # of its file, if it has one to itself


class Whole(NamedTuple):
    """The one image that a set's members are parts of."""

    image: Image
    axis: Axis  # along which they lie


class _Part(NamedTuple):
    """A member that has no name yet."""

    first_file: Path | None
    open: Callable[[], Image]


class ImageSet:
    """Named images, which are opened one at a time. A set can be gone through any number of times.

    Each file of a folder or a list is one member, with all its planes. A single file, and OME files that
    hold several images or describe each other, are split along an axis. A video gives its frames.

    Args:
        source: A folder, a video, a TIFF of many planes, an `Image`, or a sequence of anything that
            `open_image` takes. An array is such a sequence.
        axes: The axes that the job can go along, the best first. The pages of a TIFF that does not name them
            serve for any.
        place: Where the job will write. A folder's listing passes over the earlier result there.

    Attributes:
        file: The single file that holds all the members, if one does.
        is_video: Whether that is a video.
        whole: The one image that holds all the members, if one does.
        inputs: Every file that is read, for `output`.
        warnings: What of the files is not in the set, in whole sentences that name them.

    Raises:
        AnyviewError: If a single file cannot be read, or has planes but none of the axes.

    Examples:
        >>> for member in ImageSet("cells.ome.tif", axes=("time", "z")):
        ...     print(member.name, member.open().sizes)
    """

    def __init__(self, source: ImageSetSource, axes: Sequence[Axis], place: Path | None = None) -> None:
        self._axes = tuple(axes)
        self._members: list[Member] = []
        self._warn_once = cache(partial(_logger.warning, "%s"))  # however often a video is gone through
        self.file: Path | None = None
        self.is_video = False
        self.whole: Whole | None = None
        self.inputs: list[Path] = []
        self.warnings: list[str] = []
        if isinstance(source, Image):
            self._members, self.inputs = _numbered(self._split(source)), source_files(source)
        elif isinstance(source, str | os.PathLike) and Path(source).is_dir():
            paths = without_results(expand_folders(source), Path(source), place)
            self._add(
                [Member(one.relative_to(source).as_posix(), partial(open_image, one), one) for one in paths]
            )
        elif isinstance(source, str | os.PathLike):
            self._add_single_file(Path(source))
        elif isinstance(source, Iterable):
            listed = list(source)
            self._add(_listed(listed))
            self.inputs = list(dict.fromkeys(path for one in listed for path in source_files(one)))
        else:
            raise AnyviewError(f"expected a path or several pictures, not {type(source).__name__}")

    def __iter__(self) -> Iterator[Member]:
        if self.file is None or not self.is_video:
            return iter(self._members)
        frames = enumerate(stream_frames(self.file, None, warn=self._warn_once))
        return (Member(f"{index:06}", partial(_open_frame, frame.read)) for index, frame in frames)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def names(self) -> list[str]:
        """The members' names, in order. A video has to be decoded for them, once."""
        if self.is_video:
            return [f"{index:06}" for index in range(len(self._frame_ends))]
        return [member.name for member in self._members]

    @cached_property
    def _frame_ends(self) -> list[float]:
        assert self.file is not None
        return [frame.end for frame in stream_frames(self.file, None, warn=self._warn_once)]

    @property
    def fps(self) -> Fraction:
        """A video's mean frame rate."""
        return Fraction(len(self._frame_ends) / self._frame_ends[-1]).limit_denominator(_NTSC_DENOMINATOR)

    def _add_single_file(self, path: Path) -> None:
        self.file, self.inputs, self.is_video = path, [path], not (is_tiff(path) or is_raw(path))
        if self.is_video:
            return
        reader = None if is_raw(path) else TiffReader(path)
        document = None if reader is None else reader.ome()
        if reader is None or document is None:
            self._members = _numbered(self._split(open_image(path)))
            return
        self.inputs = sorted(document.paths)
        if document.missing_files:
            self.warnings.append(f"{path}: {document.missing_files} files of its OME set are not beside it")
        whole = document.series(document.paths)
        if self._axes[0] != "position":  # one position's file is a time-lapse by itself
            own = [one for one in whole if any(plane.path == path for plane in one.planes)]
            if any(set(one.axis_order) & set(self._axes) for one in own):
                whole = own
        if len(whole) == 1 and len(document.paths) == 1:
            self._members = _numbered(self._split(open_image(path)))
        else:
            self._members = _numbered(self._split_series(reader, whole))

    def _add(self, members: list[Member]) -> None:
        """Add the members, with the files of each OME set put together and split along the job's axis."""
        by_path = {member.path: member for member in members if member.path is not None}
        self.inputs, done = list(by_path), set[Path]()
        for member in members:
            if member.path in done:
                continue
            found = None if member.path is None else _ome_set(member.path, by_path, done)
            if found is None:
                self._members.append(member)
                continue
            done |= {plane.path for series in found.series for plane in series.planes}
            parts = self._split_series(found.reader, found.series)
            self._members += _named_by_file(parts, by_path)
        if self.whole and self.whole.image.length(self.whole.axis) != len(self._members):
            self.whole = None

    def _split_series(self, reader: TiffReader, found: list[Series]) -> list[_Part]:
        found = without_slide_extras(found)
        if len(found) > 1 and self._axes[0] == "position":  # tiles need not have one size
            return [_Part(series.planes[0].path, partial(reader.image, series)) for series in found]
        image = reader.positions(found)
        return self._split(image, ("position",) if image.length("position") > 1 else ())

    def _split(self, image: Image, others: Sequence[Axis] = ()) -> list[_Part]:
        """Split along the first of the job's axes that the image has, or else its pages, or else `others`."""
        self.warnings += image.warnings
        image = replace(image, warnings=())
        wanted: tuple[Axis, ...] = (*self._axes, "page", *others)
        axis = next((one for one in wanted if image.length(one) > 1), None)
        if axis is None and image.bands > (image.metadata.tiff.samples or image.length("channel")):
            held = " and ".join(
                f"{name} ({length})" for name, length in image.sizes.items() if name not in ("y", "x")
            )
            raise AnyviewError(
                f"{image.name}: has planes along {held}, but this needs {' or '.join(self._axes)}"
            )
        if axis is None:
            return [_part(image)]
        if axis != "position" and image.length("position") > 1:
            raise AnyviewError(
                f"{image.name}: holds {image.length('position')} stage positions, which move independently; "
                "give one position at a time"
            )
        self.whole = Whole(image, axis)
        return [_part(image.select(**{axis: index})) for index in range(image.length(axis))]


class _OmeSet(NamedTuple):
    reader: TiffReader
    series: list[Series]


def _ome_set(path: Path, listed: Container[Path], done: set[Path]) -> _OmeSet | None:
    """The images that an OME file shares with other listed files, or its own if it has several."""
    try:
        reader = TiffReader(path) if is_tiff(path) and not is_raw(path) else None
        if reader is None or (document := reader.ome()) is None:
            return None
        series = document.series({path})
    except AnyviewError:  # the member's own `open` will raise it again
        return None
    paths = {one for one in document.paths - done if one in listed}
    if len(paths) > 1:
        try:
            return _OmeSet(reader, document.series(paths))
        except AnyviewError:  # with another file damaged, this one stands alone, unless it is a mere channel
            if any(one.lacks_channels for one in series):
                raise
    return _OmeSet(reader, series) if len(without_slide_extras(series)) > 1 else None


def _part(image: Image) -> _Part:
    """An image keeps its values once they are read, so the part opens a copy, and the set holds none."""
    source, first_file = image.source, None
    if isinstance(source, TiffPlanes):
        first_file = source.planes[image.band_numbers.flat[0] // source.samples].path
        image = replace(image, name=str(first_file))
    return _Part(first_file, partial(replace, image))


def _named_by_file(parts: list[_Part], files: dict[Path, Member]) -> list[Member]:
    """Name each part by the file of its first plane, and by a number too where several begin in one file."""
    counts, seen, members = Counter(part.first_file for part in parts), Counter[Path](), []
    for path, opener in parts:
        assert path is not None
        if counts[path] == 1:
            members.append(Member(files[path].name, opener, path))
        else:
            members.append(Member(f"{files[path].name}-{seen[path]:06}", opener))
        seen[path] += 1
    return members


def _numbered(parts: list[_Part]) -> list[Member]:
    return [Member(f"{index:06}", part.open) for index, part in enumerate(parts)]


def _listed(sources: list[ImageSource]) -> list[Member]:
    """Name the sources by their files if all have a name of their own, and else by number."""
    paths = [Path(one) if isinstance(one, str | os.PathLike) else None for one in sources]
    names = [path.name for path in paths if path is not None]
    if len(set(names)) < len(sources):
        names = [f"{index:06}" for index in range(len(sources))]
    return [
        Member(name, partial(open_image, one), path)
        for name, one, path in zip(names, sources, paths, strict=True)
    ]


def _open_frame(read: Callable[[], np.ndarray]) -> Image:
    return open_image(read())
