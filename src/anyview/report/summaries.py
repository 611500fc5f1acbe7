"""A match in words, for the terminal and for the title of its plot."""

from anyview.matching.result import MatchResult


def match_summary(result: MatchResult) -> str:
    """Say what was found, in a sentence or two."""
    if result.rotation is None:
        return f"No overlap found: {result.reason}."
    model = "a homography" if result.model == "homography" else "a fundamental matrix"
    way = "clockwise" if round(result.rotation, 1) < 0 else "anticlockwise"
    return (
        f"{len(result.points0)} matches fit {model}, with confidence {result.confidence:.2f}. "
        f"The second picture is {'mirrored, ' * result.mirrored}rotated "
        f"{abs(result.rotation):.1f} degrees {way} and zoomed {result.zoom:.2f}x."
    )
