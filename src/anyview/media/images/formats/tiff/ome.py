"""OME-XML: which page of which file holds each plane.

tifffile's reader is not used for this. It fills missing planes with zeros, takes time and memory in
proportion to the sizes that a file declares, and opens every file of a set in order to read one.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.images.formats.common import decoding, is_tiff
from anyview.media.images.formats.tiff.planes import StoredPlane, TiffFiles
from anyview.media.images.formats.tiff.series import Series, calibration
from anyview.media.images.limits import check_planes
from anyview.media.images.metadata import Quantity, StagePosition, TiffStyle, unit_symbol
from anyview.media.tables.text import read_text

_MODULO_LETTERS = {"tile": "R", "lambda": "E", "lifetime": "H"}


class OmeDocument:
    """The description of a set of files, as one of them gives it.

    Attributes:
        paths: The files of the set that are in the same folder, the given one included.
        missing_files: How many others it names.
    """

    def __init__(self, files: TiffFiles, path: Path, xml: str) -> None:
        self.files, self.path = files, path
        self.root = fromstring(xml)
        own_uuid = self.root.get("UUID")
        if (pointer := self.root.find("{*}BinaryOnly")) is not None:
            self.root = fromstring(self._companion_xml(self._beside(pointer.get("MetadataFile", ""))))
        references = self.root.iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
        members = {_identity(one) for one in references}
        self._paths = self._locate(members, own_uuid)
        self.missing_files = len(members) - len(self._paths)
        self.paths = {path, *self._paths.values()}

    def _beside(self, name: str) -> Path:
        """Only files in the same folder belong to a set, wherever its description points."""
        return self.path.parent / PureWindowsPath(name).name

    def _companion_xml(self, path: Path) -> str:
        if not path.is_file():
            raise AnyviewError(f"{self.path}: its axes are described in {path.name}, which is not beside it")
        if not is_tiff(path):
            return read_text(path)
        with self.files.opened(path) as tiff:
            return tiff.pages.first.description

    def _locate(self, members: set[tuple[str, str]], own_uuid: str | None) -> dict[tuple[str, str], Path]:
        """A file that has been renamed still knows its own UUID."""
        own = {(uuid, name) for uuid, name in members if uuid == own_uuid}
        if len(own) != 1:
            own = {(uuid, name) for uuid, name in members if self._beside(name) == self.path}
        if not own and len(members) > 1:
            raise AnyviewError(
                f"{self.path}: is not among the files that its OME-XML describes; restore its name"
            )
        own = own or members
        others = {member: self._beside(member[1]) for member in members - own}
        found = {member: path for member, path in others.items() if path != self.path and path.is_file()}
        return found | dict.fromkeys(own, self.path)

    def series(self, paths: set[Path]) -> list[Series]:
        """Each image that has planes in these files, made of those planes alone."""

        @cache
        def page_count(path: Path) -> int:
            with self.files.opened(path) as tiff:
                return len(tiff.pages)

        with decoding(self.path):
            found, planes = [], 0
            for image in self.root.iterfind("{*}Image"):
                if (series := self._series(image, paths, page_count)) is not None:
                    found.append(series)
                    check_planes(self.path, planes := planes + len(series.planes))
        if not found:
            raise AnyviewError(f"{self.path}: its OME-XML describes none of its pages")
        return found

    def _series(self, image: Element, paths: set[Path], page_count: Callable[[Path], int]) -> Series | None:
        pixels = image.find("{*}Pixels")
        if pixels is None:
            return None
        channels = pixels.findall("{*}Channel")
        letters = pixels.attrib["DimensionOrder"][:1:-1]
        sizes = {letter: int(pixels.attrib[f"Size{letter}"]) for letter in letters}
        sizes["C"] = max(1, sizes["C"] // int(channels[0].get("SamplesPerPixel", 1) if channels else 1))
        shape = tuple(sizes.values())
        check_planes(self.path, math.prod(shape))
        planes, is_partial = self._planes(pixels, sizes, paths, page_count)
        if not planes:
            return None
        numbers = sorted(planes)
        present = [np.unique(indices) for indices in np.unravel_index(numbers, shape)]
        held = tuple(map(len, present))
        if len(numbers) != math.prod(held) or (held != shape and not is_partial):
            raise AnyviewError(
                f"{self.path}: its OME-XML describes {math.prod(shape):,} planes, "
                f"and only {len(numbers):,} are there"
            )
        names = [one.get("Name", "") for one in channels]
        has_names = any(names) and len(names) == sizes["C"]
        metadata = replace(
            calibration(pixels.attrib),
            channel_names=tuple(names[index] for index in present[letters.index("C")]) if has_names else (),
            stage_positions=_stage_position(image, pixels),
            tiff=TiffStyle(dialect="ome"),
        )
        lacks_channels = held[letters.index("C")] < sizes["C"]
        letters, held = self._with_modulo(image, letters, held) if held == shape else (letters, held)
        ordered = [planes[number] for number in numbers]
        return Series(
            planes=ordered,
            letters=letters,
            shape=held,
            metadata=metadata,
            name=image.get("Name", ""),
            lacks_channels=lacks_channels,
        )

    def _planes(
        self, pixels: Element, sizes: dict[str, int], paths: set[Path], page_count: Callable[[Path], int]
    ) -> tuple[dict[int, StoredPlane], bool]:
        """The planes in these files by their number, and whether other files hold more."""
        planes: dict[int, StoredPlane] = {}
        is_partial, total, described = False, math.prod(sizes.values()), 0
        for block in pixels.iterfind("{*}TiffData"):
            reference = block.find("{*}UUID")
            path = self.path if reference is None else self._paths.get(_identity(reference))
            if path is None or path not in paths:
                is_partial = True
                continue
            indices = [int(block.get(f"First{letter}", 0)) for letter in sizes]
            first, page = int(np.ravel_multi_index(indices, tuple(sizes.values()))), int(block.get("IFD", 0))
            # Without a count, a block is one page if it names that page, and else all of the file.
            count = int(block.get("PlaneCount", block.get("NumPlanes", "IFD" in block.attrib))) or total
            count = min(count, total - first, page_count(path) - page)
            check_planes(self.path, described := described + max(0, count))
            planes |= {first + step: StoredPlane(path, page + step) for step in range(count)}
        return planes, is_partial

    def _with_modulo(
        self, image: Element, letters: str, shape: tuple[int, ...]
    ) -> tuple[str, tuple[int, ...]]:
        """OME folds further axes, such as tiles or wavelengths, into Z, C or T."""
        for reference in image.iterfind("{*}AnnotationRef"):
            for note in self.root.iterfind("{*}StructuredAnnotations/{*}XMLAnnotation"):
                if note.get("ID") != reference.get("ID"):
                    continue
                for along in note.iterfind("{*}Value/{*}Modulo/*"):
                    at, length = letters.index(along.tag[-1]), len(along.findall("{*}Label"))
                    if "End" in along.attrib:
                        span = float(along.attrib["End"]) - float(along.get("Start", 0))
                        length = round(span / float(along.get("Step", 1))) + 1
                    if length > 1 and shape[at] % length == 0:
                        letter = _MODULO_LETTERS.get(along.get("Type", ""), "Q")
                        letters = letters[: at + 1] + letter + letters[at + 1 :]
                        shape = (*shape[:at], shape[at] // length, length, *shape[at + 1 :])
        return letters, shape


def _identity(reference: Element) -> tuple[str, str]:
    return (reference.text or "").strip(), reference.get("FileName", "")


def _stage_position(image: Element, pixels: Element) -> tuple[StagePosition, ...]:
    for element, prefix in ((pixels.find("{*}Plane"), "Position"), (image.find("{*}StageLabel"), "")):
        if element is not None and {f"{prefix}X", f"{prefix}Y"} <= element.attrib.keys():
            x, y = (
                Quantity(
                    float(element.attrib[name]), unit_symbol(element.get(f"{name}Unit", "reference frame"))
                )
                for name in (f"{prefix}X", f"{prefix}Y")
            )
            return (StagePosition(x, y),)
    return ()
