"""Drawing a mosaic a tile at a time, as the weighted mean of the images that cover each pixel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from anyview.media.image_sets import ImageSet, ImageSetSource
from anyview.media.images import Image, Tile, Window, assembled, check_size
from anyview.media.images.limits import check_samples
from anyview.media.images.masks import Mask
from anyview.progress import Listener, metered
from anyview.registration.geometry.transforms import transform_points
from anyview.registration.mosaicking.drawing.canvas import Canvas
from anyview.registration.mosaicking.sources import TILE_AXES, Recent, stored_bytes
from anyview.registration.sampling.labels import are_clearly_labels
from anyview.registration.sampling.warp import resample, saturate_cast, tile_windows
from anyview.registration.sampling.windows import pixel_coordinates
from anyview.registration.sampling.working_image import Patch
from anyview.registration.sets.joined import as_users_array
from anyview.registration.sets.members import check_same_bands, check_same_count, open_counterpart

_COARSE_STEP = 16  # pixels between the points that tell which part of a tile an image reaches


def _border_weights(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Weights that rise from an image's border to its middle, so that two fade into each other."""
    inside = (
        np.nan_to_num(np.minimum(points + 0.5, np.subtract(size, 0.5) - points).astype(np.float32)).clip(0)
        + 0.5
    )
    return (inside[..., 0] * inside[..., 1]) ** 2 / np.float32(size[0] * size[1]) ** 2


class MosaicPlacement(NamedTuple):
    """All that drawing needs but the images."""

    canvas: Canvas
    indices: Sequence[int | None]  # on the canvas, of each image that the job was given
    seams: Mapping[int, Patch]  # each photo's weights; tiles have none, and fade across their whole overlap
    mask: Mask | None

    def draw(self, images: ImageSetSource, nearest: bool | None) -> np.ndarray:
        others = ImageSet(images, TILE_AXES)
        check_same_count(others, len(self.indices))
        members = {index: one for index, one in zip(self.indices, others, strict=True) if index is not None}

        def stored(index: int) -> Image:
            return open_counterpart(members[index], self.canvas.sizes[index])

        are_labels = are_clearly_labels(map(stored, members)) if nearest is None else nearest
        like = stored(min(members))

        def checked(index: int) -> Image:
            check_same_bands(image := stored(index), like)
            return image if are_labels else image.shown()

        drawn = checked(min(members)).without_alpha()
        check_size("the mosaic", *self.canvas.size)
        check_samples("the mosaic", self.canvas.size[0] * self.canvas.size[1] * drawn.bands)
        tiles = self.tiles(checked, drawn, {}, are_labels, None)
        return as_users_array(assembled(tiles, self.canvas.size, drawn.bands, drawn.dtype))

    def tiles(
        self,
        opener: Callable[[int], Image],
        like: Image,
        gains: Mapping[int, float],
        are_labels: bool,
        listener: Listener | None,
    ) -> Iterator[Tile]:
        """Draw the images, row by row, with the bands and type of `like`.

        Labels get no mean: each pixel takes the stored value of the image that weighs most there.
        """
        canvas = self.canvas
        image_of = Recent(opener, lambda index: stored_bytes(like, canvas.sizes[index]))
        indices, bounds = np.array(list(canvas.footprints)), np.array(list(canvas.footprints.values()))
        for window in metered(tile_windows(canvas.size), listener, "blending"):
            shape = window.height, window.width
            values = np.zeros((*shape, like.bands), like.dtype if are_labels else np.float64)
            weights = np.zeros(shape)  # their sum, or for labels the greatest
            for index in indices[
                (bounds[:, :2] < window[2:]).all(1) & (bounds[:, 2:] > window[:2]).all(1)
            ].tolist():
                part = self._reached(index, window.intersection(canvas.footprints[index]))
                if part is None:
                    continue
                pixels, own_weights = self._warped(image_of(index), index, part, are_labels)
                there = part.relative_to(window).slices
                if are_labels:
                    np.copyto(values[there], pixels, where=(own_weights > weights[there])[..., None])
                    weights[there] = np.maximum(weights[there], own_weights)
                else:
                    values[there] += (gains.get(index, 1.0) * own_weights)[..., None] * pixels
                    weights[there] += own_weights
            if not are_labels:
                values = saturate_cast(
                    values / np.maximum(weights, 1e-300)[..., None], like.dtype, like.nodata
                )
            values[weights == 0] = like.nodata or 0
            yield Tile(window.left, window.top, values, weights > 0)

    def _reached(self, index: int, window: Window) -> Window | None:
        """Narrow a window to what an image reaches. One that wraps round a panorama spans all its width."""
        if self.canvas.sphere is None:
            return window
        x, y = (np.arange(window[axis], window[axis + 2] + _COARSE_STEP, _COARSE_STEP) for axis in (0, 1))
        there = self.canvas.to_image(index, np.dstack(np.meshgrid(x, y)).astype(float))
        is_near = (
            ((there > -_COARSE_STEP) & (there < np.add(self.canvas.sizes[index], _COARSE_STEP))).all(2).any(0)
        )
        if not is_near.any():
            return None
        left, right = x[is_near][[0, -1]].tolist()
        return window.intersection(window._replace(left=left - _COARSE_STEP, right=right + _COARSE_STEP))

    def _warped(
        self, image: Image, index: int, window: Window, nearest: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """An image's values on a window of the canvas, without alpha, and its weights, zero without data."""
        points = pixel_coordinates(window)
        there = self.canvas.to_image(index, points)
        pixels, has_data = resample(image, there, 1, nearest)
        weights = _border_weights(there, image.size).astype(np.float64)
        if (seams := self.seams.get(index)) is not None:
            places = transform_points(np.linalg.inv(seams.to_full), points).astype(np.float32)
            weights = weights**0.25 * cv2.remap(
                seams.pixels, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
        if self.mask is not None:
            has_data &= self.mask.covers(there)
        values = image.masked(pixels)
        if image.metadata.has_alpha:
            has_data &= pixels[..., -1] > pixels[..., -1].max() / 2
            values = values[..., np.arange(1, image.bands + 1) % image.length("channel") > 0]
        if np.ma.is_masked(values):
            has_data &= ~np.ma.getmaskarray(values).any(2)
        return values.filled(0), weights * has_data
