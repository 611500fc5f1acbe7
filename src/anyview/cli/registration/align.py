"""`align`."""

from pathlib import Path
from typing import Annotated

import typer

from anyview.cli.options import Band, Device, Effort, Json, Model, Seed, Transform
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import NO_OVERLAP, say, say_json

_JSON_KEYS = (
    "verified",
    "transform",
    "matrix",
    "error",
    "support",
    "mirrored",
    "shift_metres",
    "reason",
    "warnings",
)


def align(
    moving: Annotated[Path, typer.Argument(help="The picture to warp.")],
    fixed: Annotated[Path, typer.Argument(help="The picture whose frame and size the result takes.")],
    out: Annotated[Path, typer.Option(help="The warped picture. NAME-overlay.jpg is written beside it.")],
    transform: Transform = "auto",
    band: Band = None,
    save: Annotated[Path | None, typer.Option(help="Keep the alignment in this file, for `warp`.")] = None,
    as_json: Json = False,
    effort: Effort = "auto",
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Warp one picture onto another, with all its bands. Exits with 1 when they do not overlap."""
    from anyview.workflows.registration import align_files

    with showing_progress() as show:
        alignment, overlay = align_files(
            moving,
            fixed,
            out,
            save=save,
            transform=transform,
            band=band,
            effort=effort,
            model=model,
            device=device,
            seed=seed,
            progress=show,
        )
    if as_json:
        say_json({key: getattr(alignment, key) for key in _JSON_KEYS})
    elif not alignment.verified:
        say(f"No overlap found: {alignment.reason}.")
    else:
        say(
            f"Transform: {alignment.transform}{', mirrored' if alignment.mirrored else ''}. Its matches have "
            f"an error of {alignment.error:.2f} px, and support {alignment.support:.0%} of the overlap."
        )
        if alignment.shift_metres:
            say("It moved {:.2f} m east and {:.2f} m north.".format(*alignment.shift_metres))
        say(f"Wrote {out}. {overlay} is grey where they agree, and hatched without support.")
    if not alignment.verified:
        raise typer.Exit(NO_OVERLAP)
