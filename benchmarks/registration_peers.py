"""Other tools' registration, as their own examples call it. Matrices go from moving to fixed."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np


def simple_itk(moving: np.ndarray, fixed: np.ndarray) -> Callable:
    """Affine, then B-spline, by Mattes mutual information. Gives the map from fixed points to moving ones."""
    import SimpleITK as sitk

    images = [
        sitk.GetImageFromArray(np.float32(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY))) for one in (fixed, moving)
    ]

    def method(start: sitk.Transform) -> sitk.ImageRegistrationMethod:
        registration = sitk.ImageRegistrationMethod()
        registration.SetMetricAsMattesMutualInformation(32)
        registration.SetMetricSamplingStrategy(registration.RANDOM)
        registration.SetMetricSamplingPercentage(0.1, 1)
        registration.SetShrinkFactorsPerLevel([8, 4, 2])
        registration.SetSmoothingSigmasPerLevel([4, 2, 1])
        registration.SetInitialTransform(start)
        return registration

    first = method(sitk.CenteredTransformInitializer(*images, sitk.AffineTransform(2), 0))
    first.SetOptimizerAsRegularStepGradientDescent(4, 0.01, 300)
    first.SetOptimizerScalesFromPhysicalShift()
    affine, second = first.Execute(*images), method(sitk.BSplineTransformInitializer(images[0], [8, 6]))
    second.SetMovingInitialTransform(affine)
    second.SetOptimizerAsLBFGSB(numberOfIterations=50)
    whole = sitk.CompositeTransform([affine, second.Execute(*images)])
    return lambda points: np.array([whole.TransformPoint(point) for point in points.tolist()])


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
