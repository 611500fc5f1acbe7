"""Dense optical flow for what a stiff field leaves: neighbouring tissue sections differ vessel by vessel."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from anyview.registration.direct.comparison import Polarity, estimate_polarity
from anyview.registration.geometry.spline import DisplacementField
from anyview.registration.sampling.patches import PatchPair


class VariationalRefinement(NamedTuple):
    """The settings of one run of DIS."""

    iterations: int
    smoothness: float


@dataclass(frozen=True)
class DisRefinementOptions:
    """How the flow is computed and turned into a field. A sample is a pixel of the patches."""

    min_side_samples: int = 64
    clipped_percent: float = 0.1  # at each end, as the intensities are stretched to 8 bits
    clahe_clip_limit: float = 3.0
    clahe_tiles_per_side: int = 6
    # The mean of these runs is taken, since they err in different places.
    runs: tuple[VariationalRefinement, ...] = (
        VariationalRefinement(iterations=5, smoothness=20.0),
        VariationalRefinement(iterations=10, smoothness=5.0),
    )
    smoothing_sigma_samples: float = 1.0
    node_spacing_samples: int = 3


_DEFAULTS = DisRefinementOptions()


def _equalised(pixels: np.ndarray, valid: np.ndarray, options: DisRefinementOptions) -> np.ndarray:
    """Stretch the intensities to 8 bits, and equalise them by CLAHE."""
    percents = [options.clipped_percent, 50, 100 - options.clipped_percent]
    low, median, high = np.percentile(pixels[valid], percents)
    stretched = (np.where(valid, pixels, median) - low) * (255 / (high - low or 1))
    tiles = options.clahe_tiles_per_side, options.clahe_tiles_per_side
    return cv2.createCLAHE(options.clahe_clip_limit, tiles).apply(stretched.clip(0, 255).astype(np.uint8))


def _mean_flow(fixed: np.ndarray, moving: np.ndarray, options: DisRefinementOptions) -> np.ndarray:
    """Average several runs of dense inverse search (DIS; Kroeger et al. 2016).

    DIS sweeps an image from its top left, and lays its patches out in the first of the two. So each run
    turns the images by another quarter, and every second one goes backwards: then a rotation matters little.
    """
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)
    flows = []
    for quarters, (run, sign) in enumerate(product(options.runs, (1, -1))):
        dis.setVariationalRefinementIterations(run.iterations)
        dis.setVariationalRefinementAlpha(run.smoothness)
        first, second = (np.ascontiguousarray(np.rot90(one, quarters)) for one in (fixed, moving)[::sign])
        turned = dis.calc(first, second, None) @ (1, 1j)  # type: ignore[call-overload]
        flows.append(sign * np.rot90(turned, -quarters) * 1j**quarters)
    mean = np.mean(flows, axis=0)
    return np.dstack([mean.real, mean.imag]).astype(np.float32)


def refine_by_optical_flow(
    pair: PatchPair,
    matrix: np.ndarray,
    field: DisplacementField,
    size: tuple[int, int],
    options: DisRefinementOptions = _DEFAULTS,
) -> DisplacementField:
    """Compose the field with the remaining flow, on finer nodes over a fixed image of this size.

    The field is returned as it is where the intensities do not correspond, as between sensors.
    """
    warped, fixed = pair.warped(matrix, field), pair.fixed.pixels
    if min(fixed.shape) < options.min_side_samples:
        return field
    polarity = estimate_polarity(warped, fixed)
    if polarity is Polarity.EDGES_ONLY:
        return field
    valid = np.isfinite(warped + fixed)
    warped = -warped if polarity is Polarity.REVERSED else warped
    flow = _mean_flow(_equalised(fixed, valid, options), _equalised(warped, valid, options), options)
    flow = cv2.GaussianBlur(flow * valid[..., None], (0, 0), options.smoothing_sigma_samples)

    step = pair.fixed.step
    fine = DisplacementField.zeros(size, round(max(size) / (options.node_spacing_samples * step)))
    positions = fine.node_positions()
    samples = ((positions - pair.fixed.to_full[:2, 2]) / step).astype(np.float32)
    motion = step * cv2.remap(flow, samples[..., 0], samples[..., 1], cv2.INTER_LINEAR)
    composed = replace(fine, nodes=motion + field.at(positions + motion)).unfold()
    return composed if composed.is_invertible() else field
