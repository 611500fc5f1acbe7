import json

import cv2
import numpy as np
import pytest
import tifffile
from scipy.spatial.transform import Rotation
from skimage import data

import anyview
from anyview.media.images import read_pixels, write_pixels
from anyview.registration.geometry.transforms import transform_points


def test_a_stack_is_combined_without_the_frame_that_fails(run, photo, tmp_path):
    rng, grey = np.random.default_rng(0), photo[..., 1].astype(float)
    frames = [grey[3 * n : 3 * n + 300, 5 * n : 5 * n + 400] + rng.normal(0, 8, (300, 400)) for n in range(6)]
    frames[3] = data.camera()[:300, :400]
    tifffile.imwrite(tmp_path / "pages.tif", np.float32(frames), photometric="minisblack")
    status, out, err = run(
        "stack", tmp_path / "pages.tif", "--out", tmp_path / "o", "--combine", "mean", "--json"
    )
    matrices = list(json.loads(out)["matrices"].values())
    assert (status, matrices[3]) == (0, None)
    assert "left out 000003" in err
    np.testing.assert_allclose(np.array(matrices[5])[:2, 2], (25, 15), atol=0.1)
    assert (tifffile.imread(tmp_path / "o/mean.tif") - grey[:300, :400])[20:, 30:].std() < 4.5


def test_a_stack_spares_another_tools_files(photo, tmp_path):
    (tmp_path / "check.jpg").write_text("mine")
    with pytest.raises(anyview.AnyviewError, match=r"check\.jpg: was not made by anyview"):
        anyview.stack([photo, photo], tmp_path)


def test_a_mosaic_joins_turned_tiles_evens_them_and_names_a_stray(photo, tmp_path):
    corners = {"c": (0, 0), "a": (250, 0), "d": (0, 150), "b": (250, 150)}
    for turns, (name, (x, y)) in enumerate(corners.items()):
        tile = np.uint8(photo[y : y + 250, x : x + 350] * (1 - 0.08 * turns))
        write_pixels(tmp_path / f"tiles/{name}.png", np.rot90(tile, turns))
    write_pixels(tmp_path / "tiles/stray.png", data.astronaut()[:250, :350])
    result = anyview.mosaic(tmp_path / "tiles", tmp_path / "m.png")
    assert list(result.left_out) == ["stray.png"]
    joined = read_pixels(tmp_path / "m.png")[..., :3]
    back = cv2.warpPerspective(joined, np.linalg.inv(result.matrices["c.png"]), (600, 400))[5:-5, 5:-5]
    assert np.corrcoef(back.ravel(), photo[5:-5, 5:-5].ravel())[0, 1] > 0.995


def test_a_mosaic_from_one_spot(photo, tmp_path):
    wide, narrow = (
        np.array([[f, 0, x], [0, f, y], [0, 0, 1]]) for f, x, y in ((450, 300, 200), (600, 150, 140))
    )
    truths = [
        wide @ Rotation.from_euler("y", angle, degrees=True).as_matrix() @ np.linalg.inv(narrow)
        for angle in (-15, 0, 15)
    ]
    views = [
        cv2.warpPerspective(photo, np.linalg.inv(truth), (300, 280), flags=cv2.INTER_CUBIC)
        for truth in truths
    ]
    first, _, last = anyview.mosaic(views, tmp_path / "m.jpg").matrices.values()
    points = np.array([[0, 0], [299, 279.0]])
    found, true = (transform_points(np.linalg.inv(a) @ b, points) for a, b in ((first, last), truths[::2]))
    np.testing.assert_allclose(found, true, atol=1.5)
