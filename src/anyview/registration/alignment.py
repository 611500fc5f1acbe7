"""What `align` returns, and its use on points, images and files."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from anyview.errors import AnyviewError
from anyview.media.arrays import is_array
from anyview.media.images import (
    Image,
    ImageSource,
    PixelGrid,
    Tile,
    assembled,
    check_size,
    has_bands_first,
    open_image,
    source_files,
    write_image,
)
from anyview.media.tables import move_points
from anyview.media.thumbnails import Thumbnail
from anyview.notebooks import ShownInNotebooks
from anyview.output import output
from anyview.progress import Listener, Meter
from anyview.registration.alignment_file import read_alignment_fields, write_alignment_fields
from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.geometry.transforms import transform_points
from anyview.registration.sampling.labels import looks_like_labels
from anyview.registration.sampling.warp import tile_windows, warp_tiles

_logger = logging.getLogger(__name__)
_MIN_METERED_TILES = 5  # fewer are warped too soon for progress to matter
_FAR_OUTSIDE_RATIO = 0.1  # of an image's longer side
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Alignment(ShownInNotebooks):
    """A transform from a moving image to a fixed one, as `align` and `load_alignment` return it.

    Points are (x, y) in pixels, with the centre of the top-left pixel at (0, 0). When the alignment is not
    `verified`, its figures are None and its methods raise `AnyviewError`.

    Attributes:
        verified: Whether the images were found to fit together.
        transform: The kind of transform, such as "similarity" or "elastic".
        matrix: The 3x3 global transform, which is all of it unless `transform` is "elastic".
        error: The median residual of the matches, in the fixed image's pixels. It includes their own noise.
        support: The share of the overlap that lies near a match. The rest is extrapolated.
        mirrored: Whether one image is the other's mirror image.
        shift_metres: For two georeferenced images, how far east and north the moving one had to move.
        reason: Why the alignment is not verified.
        warnings: What the user should know about it.

    Examples:
        >>> fit = anyview.align("b.jpg", "a.jpg")
        >>> if fit.verified:
        ...     print(fit.transform, fit.error)
    """

    verified: bool
    transform: str | None = None
    matrix: np.ndarray | None = field(default=None, repr=False)
    error: float | None = None
    support: float | None = None
    mirrored: bool = False
    shift_metres: tuple[float, float] | None = None
    reason: str | None = None
    warnings: tuple[str, ...] = field(default=(), repr=False)
    # The rest is for the package's own use.
    moving_size: tuple[int, int] = field(default=(0, 0), repr=False)
    fixed_grid: PixelGrid = field(default=PixelGrid((0, 0)), repr=False)
    scale: float = field(default=1.0, repr=False)  # fixed pixels to one moving pixel, at the matches
    displacements: DisplacementField | None = field(default=None, repr=False)
    support_mask: np.ndarray | None = field(default=None, repr=False)  # coarse cells over the fixed image
    thumbnails: tuple[Thumbnail, Thumbnail] | None = field(default=None, repr=False)  # moving, and fixed

    def map(self, points: ArrayLike) -> np.ndarray:
        """Take points from the moving image to the fixed one.

        Args:
            points: (N, 2) in the moving image.

        Returns:
            (N, 2) in the fixed image. A point past a homography's horizon becomes NaN.

        Raises:
            AnyviewError: The points are not (N, 2) numbers.

        Examples:
            >>> fit.map([[120.0, 80.5]])
        """
        mapped = transform_points(verified_matrix(self), _checked_points(points))
        return mapped if self.displacements is None else self.displacements.inverse(mapped)

    def unmap(self, points: ArrayLike) -> np.ndarray:
        """Take points from the fixed image to the moving one. This is the inverse of `map`.

        Args:
            points: (N, 2) in the fixed image.

        Returns:
            (N, 2) in the moving image.

        Raises:
            AnyviewError: The points are not (N, 2) numbers.

        Examples:
            >>> fit.unmap([[131.2, 77.0]])
        """
        points = _checked_points(points)
        displaced = points if self.displacements is None else points + self.displacements.at(points)
        return transform_points(np.linalg.inv(verified_matrix(self)), displaced)

    def warp(self, picture: ImageSource, *, nearest: bool | None = None) -> np.ndarray:
        """Resample an image of the moving one's size onto the fixed one's grid.

        Args:
            picture: A file, a PIL image or an array.
            nearest: Take the nearest pixel, so that labels do not blend. By default that is done for a
                palette's indices and for whole numbers in flat patches. With False, a palette gives
                its colours.

        Returns:
            An array of the fixed image's height and width, with the type and bands of `picture`.

        Raises:
            AnyviewError: The image cannot be read, or has another size.

        Examples:
            >>> labels = fit.warp("labels.png", nearest=True)
        """
        verified_matrix(self)
        check_size("the warped array", *self.fixed_grid.size)
        image = open_image(picture)
        if nearest is False or not image.metadata.palette:
            image = image.shown()
        pixels = assembled(
            aligned_tiles(self, image, nearest), self.fixed_grid.size, image.bands, image.dtype
        )
        shape = tuple(picture.shape) if is_array(picture) else ()
        if has_bands_first(shape):
            return np.moveaxis(pixels, 2, 0)
        return pixels[..., 0] if image.bands == 1 and len(shape) < 3 else pixels

    def warp_file(
        self,
        picture: ImageSource,
        out: PathLike,
        *,
        nearest: bool | None = None,
        progress: Listener | None = None,
    ) -> None:
        """Warp an image tile by tile, into a file with the fixed image's georeferencing or pixel size.

        Args:
            picture: A file, a PIL image or an array, of the moving image's size.
            out: The file to write, in the format that its name says.
            nearest: As for `warp`.
            progress: A function that is called with a `Progress` as the work goes on.

        Raises:
            AnyviewError: The image cannot be read or has another size, or `out` cannot be written.

        Examples:
            >>> fit.warp_file("infrared.tif", "infrared-aligned.tif")
        """
        with output(None, source_files(picture), job="warp") as files:
            write_warped_image(self, picture, files.named(Path(out)), nearest, progress)

    def warp_table(self, table: PathLike, out: PathLike, *, inverse: bool = False) -> int:
        """Map the columns x and y of a CSV file, and pass its other cells on unchanged.

        A warning is logged if points lie far outside the image, as they do in another unit or scale.

        Args:
            table: Points in the moving image's pixels.
            out: The file to write.
            inverse: Take the points from the fixed image to the moving one.

        Returns:
            The number of points.

        Raises:
            AnyviewError: The table cannot be read or is ambiguous, or `out` cannot be written.

        Examples:
            >>> fit.warp_table("cells.csv", "cells-aligned.csv")
        """
        with output(None, [table], job="warp") as files:
            return write_warped_table(self, Path(table), files.named(Path(out)), inverse)

    def save(self, path: PathLike) -> None:
        """Write the alignment as JSON, for `load_alignment` and `anyview warp`.

        Args:
            path: The file to write.

        Raises:
            AnyviewError: The file cannot be written.

        Examples:
            >>> fit.save("fit.json")
        """
        with output(None, [], job="align") as files:
            write_alignment(self, files.named(Path(path)))


class VerifiedAlignment(Alignment):
    """For type checkers: what an `Alignment` holds once `if fit.verified` has passed."""

    verified: Literal[True]
    transform: str
    matrix: np.ndarray
    error: float
    support: float


class UnverifiedAlignment(Alignment):
    """For type checkers: what it holds otherwise."""

    verified: Literal[False]
    reason: str


def load_alignment(path: PathLike) -> VerifiedAlignment:
    """Open what `Alignment.save` or `anyview align --save` wrote, in this release or an earlier one.

    Args:
        path: The JSON file.

    Returns:
        The alignment, which maps and warps as the saved one did.

    Raises:
        AnyviewError: The file is missing, damaged, past a limit, or from a later release.

    Examples:
        >>> anyview.load_alignment("fit.json").warp_file("labels.png", "labels-aligned.png")
    """
    return cast(VerifiedAlignment, Alignment(verified=True, **read_alignment_fields(Path(path))))


def verified_matrix(alignment: Alignment) -> np.ndarray:
    """Give the global matrix, under which what both images show has a positive third coordinate."""
    if alignment.matrix is None:
        raise AnyviewError(f"the pictures are not aligned: {alignment.reason}")
    return alignment.matrix


def _checked_points(points: ArrayLike) -> np.ndarray:
    try:
        array = np.array(points, float)
    except (TypeError, ValueError) as error:
        raise AnyviewError("points must be an array of numbers") from error
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise AnyviewError(f"points must be (N, 2), not {array.shape}")
    return array.reshape(-1, 2)


def _size_text(size: tuple[int, int]) -> str:
    return "{}x{}".format(*size)


def aligned_tiles(
    alignment: Alignment, image: Image, nearest: bool | None, progress: Listener | None = None
) -> Iterator[Tile]:
    """Warp an image of the moving one's size onto the fixed one's grid, a tile at a time."""
    matrix, size = verified_matrix(alignment), alignment.fixed_grid.size
    if image.size != alignment.moving_size:
        raise AnyviewError(
            f"{image.name}: is {_size_text(image.size)}, "
            f"but the alignment is for a picture of {_size_text(alignment.moving_size)}"
        )
    if nearest is None:
        nearest = looks_like_labels(image)
    count = len(tile_windows(size))
    meter = Meter(progress if count >= _MIN_METERED_TILES else None, "warping", count)
    for tile in warp_tiles(image, matrix, alignment.displacements, size, alignment.scale, nearest):
        yield tile
        meter.advance(1)


def write_alignment(alignment: Alignment, staged: Path) -> None:
    """Write the alignment's file to a path that an `Output` gave."""
    verified_matrix(alignment)
    write_alignment_fields(staged, vars(alignment))


def write_warped_image(
    alignment: Alignment, source: ImageSource, staged: Path, nearest: bool | None, progress: Listener | None
) -> None:
    """Do what `Alignment.warp_file` does, to a path that an `Output` gave."""
    verified_matrix(alignment)
    image = open_image(source)
    for warning in image.warnings:
        _logger.warning("%s", warning)
    if nearest is False and image.metadata.palette:
        image = image.shown()
    tiles = aligned_tiles(alignment, image, nearest, progress)
    write_image(staged, image, grid=alignment.fixed_grid, tiles=tiles)


def write_warped_table(alignment: Alignment, source: Path, staged: Path, inverse: bool) -> int:
    """Do what `Alignment.warp_table` does, to a path that an `Output` gave."""
    role, size = ("fixed", alignment.fixed_grid.size) if inverse else ("moving", alignment.moving_size)

    def move(points: np.ndarray) -> np.ndarray:
        moved = alignment.unmap(points) if inverse else alignment.map(points)
        margin = _FAR_OUTSIDE_RATIO * max(size)
        if far := ((points < -margin) | (points > np.add(size, margin))).any(1).sum():
            message = "%s: %d of %d points lie far outside the %s picture, of %s; x and y must be its pixels"
            _logger.warning(message, source, far, len(points), role, _size_text(size))
        if lost := np.isnan(moved).any(1).sum():
            message = "%s: %d of %d points lie past the plane's horizon, and are written as nan"
            _logger.warning(message, source, lost, len(points))
        return moved

    return move_points(source, staged, move)
