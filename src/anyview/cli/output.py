"""What the commands say about their results."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anyview.matching.result import MatchResult

NO_OVERLAP, FAILED = 1, 2  # exit statuses


def summary(result: "MatchResult") -> str:
    if result.rotation is None:
        return f"No overlap found: {result.reason}."
    model = "a homography" if result.model == "homography" else "a fundamental matrix"
    way = "clockwise" if round(result.rotation, 1) < 0 else "anticlockwise"
    return (
        f"{len(result.points0)} matches fit {model}, with confidence {result.confidence:.2f}. "
        f"The second picture is {'mirrored, ' * result.mirrored}rotated "
        f"{abs(result.rotation):.1f} degrees {way} and zoomed {result.zoom:.2f}x."
    )


def plain(array: Any) -> Any:
    """For `json.dumps`, which knows no arrays."""
    return array.tolist()


def report_problems(left_out: Mapping[str, str], warnings: Iterable[str]) -> None:
    for name, why in left_out.items():
        print(f"left out {name}: {why}", file=sys.stderr)
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
