from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from anyview.media.images import Exif
from anyview.reconstruction import pixel_frames as frames
from anyview.viewgraph.store.features import ImageRecord


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_go_to_colmap_and_hloc_and_back(orientation):
    rng = np.random.default_rng(orientation)
    for _ in range(10):
        stored = rng.integers(0, 256, rng.integers(2, 40, 2), np.uint8)
        image = Image.fromarray(stored)
        image.getexif()[ExifTags.Base.Orientation] = orientation
        shown = np.array(ImageOps.exif_transpose(image))
        entry = ImageRecord("", Path(), 0, shown.shape[::-1], Exif(orientation))
        pixels = rng.integers(0, entry.size, (20, 2))
        u, v = frames.to_stored(pixels, entry).T
        np.testing.assert_array_equal(stored[v, u], shown[pixels[:, 1], pixels[:, 0]])
        points = pixels + rng.uniform(-0.5, 0.5, pixels.shape)
        colmap = frames.to_colmap(points, entry)
        np.testing.assert_array_equal(np.floor(colmap), np.column_stack([u, v]))
        np.testing.assert_allclose(frames.from_colmap(colmap, entry), points, atol=1e-9)
        np.testing.assert_allclose(np.c_[points, np.ones(20)] @ frames.colmap_from_shown(entry)[:2].T, colmap)
        assert frames.stored_size(entry) == image.size
