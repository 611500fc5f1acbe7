import sys
from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Device, Effort, Model, Seed
from anyview.cli.output import NO_OVERLAP, summary
from anyview.storage import refuse_overwriting


def align(
    moving: Annotated[Path, typer.Argument(help="The picture to warp.")],
    fixed: Annotated[Path, typer.Argument(help="The picture whose frame and size the result takes.")],
    out: Annotated[Path, typer.Option(help="The warped picture. NAME-overlay.jpg is written beside it.")],
    effort: Effort = "auto",
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Warp one picture onto another, at full size and depth. Exits with 1 when they do not overlap."""
    from anyview.media import check_writable, read_picture, write_picture
    from anyview.registration.alignment import align_pixels
    from anyview.report.overlay import overlay

    overlay_path = out.parent / f"{out.stem}-overlay.jpg"
    refuse_overwriting([out, overlay_path], [moving, fixed])
    source = read_picture(moving)
    check_writable(out, source.dtype)
    target = read_picture(fixed)
    result = anyview.match(source, target, effort=effort, model=model, device=device, seed=seed)
    if not result.verified:
        print(summary(result))
        raise typer.Exit(NO_OVERLAP)

    aligned = align_pixels(source, (target.shape[1], target.shape[0]), result, seed)
    if result.model != "homography":
        print(
            f"warning: the scene is not planar; the warp fits {aligned.share:.0%} of the matches, "
            "and things at other depths will not line up",
            file=sys.stderr,
        )
    write_picture(out, aligned.pixels)
    write_picture(overlay_path, overlay(aligned.pixels, target, aligned.covered))
    print(summary(result))
    print(f"Wrote {out}, and {overlay_path} to check it by: grey where the pictures agree.")
