"""What `stack` and `mosaic` say about their result."""

from typing import TYPE_CHECKING

import typer

from anyview.cli.terminal import NO_OVERLAP, say, say_json

if TYPE_CHECKING:
    from anyview.registration.sets.joined import Joined

_JSON_KEYS = ("matrices", "left_out", "warnings", "transform", "error", "gains", "projection", "distortion")


def report_joined(joined: "Joined", as_json: bool) -> None:
    """Print the result, and exit with 1 if no two images fit together."""
    from anyview.registration.sets.joined import MIN_JOINED_IMAGES, placed_count

    count = placed_count(joined)
    if as_json:
        say_json({key: getattr(joined, key) for key in _JSON_KEYS})
    elif count < MIN_JOINED_IMAGES:
        say("No two of the pictures fit together.")
    else:
        error = "" if joined.error is None else f", with an error of {joined.error:.2f} px"
        lowest, highest = min(joined.gains.values()), max(joined.gains.values())
        evened = ""
        if lowest != highest:
            evened = f" Their exposure was evened, by gains of {lowest:.2f} to {highest:.2f}."
        say(
            f"{count} of {len(joined.matrices)} pictures fit together by {joined.transform}{error}.{evened}",
            f"Wrote {joined.out}. Check it by {joined.illustration}.",
        )
    if count < MIN_JOINED_IMAGES:
        raise typer.Exit(NO_OVERLAP)
