"""What `stack` and `mosaic` return."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSetSource
from anyview.media.images import open_image
from anyview.notebooks import ShownInNotebooks

MIN_JOINED_IMAGES = 2  # a stack or mosaic that places fewer has found no answer


class Placement(Protocol):
    """Where a job put its images, in a form that can draw other images there."""

    def draw(self, images: ImageSetSource, nearest: bool | None) -> np.ndarray: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Joined(ShownInNotebooks):
    """The result of a stack or a mosaic, and where each image lies in it.

    Images are named by their paths in the folder. Pages, arrays and video frames are named by their numbers,
    from 0.

    Attributes:
        out: The stack's folder, or the mosaic's file. None if nothing was to be written.
        matrices: Each image's 3x3 matrix into the result, or None when it is left out.
        left_out: For each image that is left out, the reason.
        warnings: What the user should know about the result.
        transform: The one kind of transform that all the images have.
        error: The median residual of the matches, in pixels. None if no image was placed by matches.
        gains: The factor by which each placed image's values were multiplied.
        projection: "plane", or "sphere" for a mosaic that is too wide for a plane. That one is
            equirectangular, and its matrices lead to rays.
        distortion: A panorama's radial lens term k, and otherwise 0. Before its matrix applies, a pixel moves
            away from the image's centre by the factor 1 + k r², where r is 1 at a corner.
        illustration: The file by which to check the result, if one was written.

    Examples:
        >>> joined = anyview.mosaic("tiles")
        >>> print(joined.transform, joined.image.shape, joined.matrices["a.tif"])
    """

    out: Path | None
    matrices: dict[str, np.ndarray | None] = field(repr=False)
    left_out: dict[str, str] = field(repr=False)
    warnings: list[str] = field(repr=False)
    transform: str | None = None
    error: float | None = None
    gains: dict[str, float] = field(default_factory=dict, repr=False)
    projection: str = "plane"
    distortion: float = field(default=0.0, repr=False)
    illustration: Path | None = field(default=None, repr=False)
    # The rest is for the package's own use.
    pixels: np.ndarray | Path | None = field(default=None, repr=False)  # a large mosaic stays in its file
    placement: Placement | None = field(default=None, repr=False)

    @cached_property
    def image(self) -> np.ndarray | None:
        """The mosaic, or the combined frame: (H, W), or (H, W, bands) if there are several.

        It is None for a stack without `combine`, and if no two images fit together.
        """
        if isinstance(self.pixels, Path):
            return as_users_array(open_image(self.pixels).read_values())
        return None if self.pixels is None else as_users_array(self.pixels)

    def apply(self, other_images: ImageSetSource, *, nearest: bool | None = None) -> np.ndarray:
        """Lay out other channels or labels of the same images as these were, with no gains.

        Args:
            other_images: One for each image of the job, left out or not, in the same order and of the same
                size. They are given as the job's were.
            nearest: Take the nearest pixel, and never blend. By default that is done for labels.

        Returns:
            For a mosaic, theirs. For a stack, the aligned frames along a new first axis, in which a frame
            that was left out is blank.

        Raises:
            AnyviewError: No two images fit together, or these differ from the job's in number or size.

        Examples:
            >>> labels = anyview.mosaic("dapi").apply("nuclei")
        """
        if self.placement is None:
            raise AnyviewError("no two of the pictures fit together, so there is no layout to apply")
        return self.placement.draw(other_images, nearest)


def as_users_array(pixels: np.ndarray) -> np.ndarray:
    """Drop the last axis, that of the bands, if there is only one."""
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def placed_count(joined: Joined) -> int:
    """Count the images that have a place in the result."""
    return len(joined.matrices) - len(joined.left_out)
