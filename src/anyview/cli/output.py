"""What the commands say about a match, and where they may write."""

from pathlib import Path
from typing import TYPE_CHECKING

from anyview.errors import AnyviewError

if TYPE_CHECKING:
    from anyview.matching.result import MatchResult

NO_OVERLAP = 1  # exit status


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


def refuse_overwriting(output: Path, *inputs: Path) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise AnyviewError(f"{output}: is one of the input pictures; choose another name")
