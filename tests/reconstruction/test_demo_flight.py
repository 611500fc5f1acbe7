import cv2
import numpy as np
import rasterio

from anyview.workflows.demos.flight import ORIGIN
from anyview.workflows.demos.village import make_village, texel_of


def test_the_demos_surface_model_has_the_villages_heights(run, tmp_path):
    status, out, _ = run("demo", "flight", "--out", tmp_path)
    assert (status, "Placed 12 of 12 photos" in out) == (0, True)
    east, north = np.meshgrid(np.arange(-25, 25, 0.5), np.arange(-20, 20, 0.5))
    with rasterio.open(tmp_path / "run/dsm.tif") as dsm:
        places = east.ravel() + ORIGIN[0], north.ravel() + ORIGIN[1]
        rows, columns = np.array(rasterio.transform.rowcol(dsm.transform, *places), int)
        found = dsm.read(1)[rows, columns].reshape(east.shape) - ORIGIN[2]
    errors = found - cv2.remap(make_village().heights, *texel_of(east, north), cv2.INTER_LINEAR)
    # A flight at one height cannot tell the focal length from that height, so the ground may be offset.
    assert abs(np.median(errors)) < 1.5
    assert np.mean(np.abs(errors - np.median(errors)) < 0.5) > 0.9
