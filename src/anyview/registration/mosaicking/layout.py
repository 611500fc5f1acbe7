"""Where each image lies: false links are rejected, and the simplest motion model that fits is adjusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from anyview.registration.mosaicking.adjustment import MOTION_MODELS, MosaicAdjustment
from anyview.registration.mosaicking.links import Link
from anyview.registration.mosaicking.spanning_trees import (
    central_image,
    consensus_tree,
    largest_component,
    link_errors,
)


@dataclass(frozen=True)
class LayoutOptions:
    """How the motion model is chosen, and when a link is false after bundle adjustment."""

    cost_quantile: float = 0.8  # of the links' errors, which is a motion model's cost
    simpler_max_cost_ratio: float = 1.25  # times the best model's cost
    simpler_max_cost_pixels: float = 0.04  # added to that
    # The worst link is rejected while its error passes both of these.
    max_error_median_ratio: float = 6.0  # times the median link's error
    max_error_side_ratio: float = 0.01  # of an image's longer side


_OPTIONS = LayoutOptions()


class MosaicLayout(NamedTuple):
    """The places of the images of one connected component."""

    kind: str  # the motion model
    matrices: dict[int, np.ndarray]  # to the central image's pixels or, for a pure rotation, to rays
    centre: int  # the central image's index
    errors: np.ndarray  # the median transfer error of each link that was kept, in pixels
    rejected: Sequence[Link] = ()  # the links that the others contradict


def _simplest_layout(links: Sequence[Link], sizes: Sequence[tuple[int, int]], side: float) -> MosaicLayout:
    centre = central_image(links)
    tree = consensus_tree(links, centre, side)
    layouts = []
    for kind in MOTION_MODELS:
        matrices = MosaicAdjustment(kind, links, sizes, centre).solve(tree.order)
        layouts.append(MosaicLayout(kind, matrices, centre, link_errors(links, matrices)))
    costs = [np.quantile(layout.errors, _OPTIONS.cost_quantile) for layout in layouts]
    threshold = _OPTIONS.simpler_max_cost_ratio * min(costs) + _OPTIONS.simpler_max_cost_pixels
    return next(layout for layout, cost in zip(layouts, costs, strict=True) if cost <= threshold)


def lay_out(links: Sequence[Link], sizes: Sequence[tuple[int, int]]) -> MosaicLayout:
    """Place the images of the largest connected component. `sizes` holds every image's width and height."""
    component = largest_component(links)
    side = float(np.median(np.max(sizes, axis=1)))
    kept = list(compress(component, consensus_tree(component, central_image(component), side).is_inlier))
    while True:
        kept = largest_component(kept)
        layout = _simplest_layout(kept, sizes, side)
        threshold = max(
            _OPTIONS.max_error_median_ratio * np.median(layout.errors), _OPTIONS.max_error_side_ratio * side
        )
        if len(kept) == 1 or layout.errors.max() <= threshold:
            kept_ends = {link.ends for link in kept}
            return layout._replace(rejected=[link for link in component if link.ends not in kept_ends])
        del kept[int(layout.errors.argmax())]
