"""What a stiff field leaves between two cuts of one thing: neighbouring sections differ vessel by vessel."""

import cv2
import numpy as np

from anyview.registration.cues import likeness
from anyview.registration.field import Field
from anyview.registration.views import View

_SPACING = 3  # samples between the field's nodes
_REFINEMENTS = (5, 20.0), (10, 5.0)  # DIS's variational iterations and smoothness
_SMALLEST = 64  # samples a side


def _eight_bit(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    low, middle, high = np.percentile(pixels[valid], [0.1, 50, 99.9])
    return ((np.where(valid, pixels, middle) - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)


def _flow(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """The mean of DIS flows (Kroeger et al. 2016) that err in different places."""
    flows, dis = [], cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)
    pair = [cv2.createCLAHE(3, (6, 6)).apply(one) for one in (fixed, moving)]
    for iterations, smoothness in _REFINEMENTS:
        dis.setVariationalRefinementIterations(iterations)
        dis.setVariationalRefinementAlpha(smoothness)
        flows.append(dis.calc(*pair, None))  # type: ignore[call-overload]
    return np.mean(flows, axis=0)


def with_fine_flow(view: View, matrix: np.ndarray, field: Field, size: tuple[int, int]) -> Field:
    """`field` as it is where the grey values do not correspond, as between sensors."""
    warped, fixed, to_full = view.warped(matrix, field), view.fixed.pixels, view.fixed.to_full
    if min(fixed.shape) < _SMALLEST or not (sign := likeness(warped, fixed)):
        return field
    valid, step = np.isfinite(warped + fixed), to_full[0, 0]
    flow = _flow(_eight_bit(fixed, valid), _eight_bit(sign * warped, valid)) * valid[..., None]
    fine = Field.still(size, round(max(size) / (_SPACING * step)))
    places = (np.moveaxis(np.indices(fine.nodes.shape[:2])[::-1], 0, 2) - 1) * fine.spacing
    samples = ((places - to_full[:2, 2]) / step).astype(np.float32)
    moves = step * cv2.remap(
        cv2.GaussianBlur(flow, (0, 0), 1), samples[..., 0], samples[..., 1], cv2.INTER_LINEAR
    )
    relaxed = fine._replace(nodes=moves + field.shifts(places + moves)).relaxed()
    return relaxed if relaxed.is_unfolded() else field
