"""Other tools' registration, as their own examples call it. Matrices go from moving to fixed."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np


def elastix(moving: np.ndarray, fixed: np.ndarray) -> Callable:
    """Its default affine and B-spline settings. Gives the map from fixed points to moving ones."""
    import itk

    images = [
        itk.image_from_array(np.float32(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY))) for one in (fixed, moving)
    ]
    settings = itk.ParameterObject.New()
    for name in ("affine", "bspline"):
        settings.AddParameterMap(settings.GetDefaultParameterMap(name))
    found = itk.elastix_registration_method(*images, parameter_object=settings)[1]
    with tempfile.TemporaryDirectory() as folder:
        shifts = itk.array_from_image(
            itk.transformix_deformation_field(images[1], found, output_directory=folder)
        )
    return lambda points: points + shifts[tuple(np.rint(points[:, ::-1]).astype(int).T)]


def stackreg(moving: np.ndarray, fixed: np.ndarray, kind: str) -> np.ndarray:
    from pystackreg import StackReg

    return np.linalg.inv(
        StackReg(StackReg.RIGID_BODY if kind == "rigid" else StackReg.TRANSLATION).register(fixed, moving)
    )


def phase_correlation(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    from skimage.registration import phase_cross_correlation

    y, x = phase_cross_correlation(fixed, moving, upsample_factor=100)[0]
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def astro_align(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray | None:
    import astroalign

    try:
        return astroalign.find_transform(np.float32(moving), np.float32(fixed))[0].params
    except (astroalign.MaxIterError, ValueError):
        return None


def stitcher(paths: list[Path]) -> dict[str, np.ndarray]:
    """In its mode for scans, at full size, and keeping weaker links than it does by default."""
    tool = cv2.Stitcher.create(cv2.Stitcher_SCANS)
    tool.setRegistrationResol(-1)
    tool.setPanoConfidenceThresh(0.5)
    if tool.estimateTransform([cv2.imread(str(path)) for path in paths]) != cv2.Stitcher_OK:
        return {}
    return {
        paths[index].name: camera.R
        for index, camera in zip(np.ravel(tool.component()), tool.cameras(), strict=True)
    }


def stackreg_movie(path: Path) -> np.ndarray:
    import tifffile
    from pystackreg import StackReg

    return StackReg(StackReg.TRANSLATION).register_transform_stack(tifffile.imread(path), reference="first")


def panorama(folder: Path) -> np.ndarray:
    status, pixels = cv2.Stitcher.create().stitch(
        [cv2.imread(str(path)) for path in sorted(folder.iterdir())]
    )
    assert status == cv2.Stitcher_OK
    return pixels
