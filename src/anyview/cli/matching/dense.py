from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Device, Seed
from anyview.cli.terminal import NO_OVERLAP, say

_FILES = ("flow.flo", "flow.npz", "warped.png", "flow.png", "confidence.png")


def dense(
    a: Annotated[Path, typer.Argument(help="The picture for whose every pixel a match is sought.")],
    b: Annotated[Path, typer.Argument(help="The picture in which to seek them.")],
    out: Annotated[Path, typer.Option(help=f"Folder for {', '.join(_FILES)}.")],
    model: Annotated[
        str | None,
        typer.Option(help="One model for keypoints and grid alike.", show_default="gift-polar and gift-1"),
    ] = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Match every pixel. Exits with 1, and confidence is zero, when the pictures do not overlap."""
    from anyview.media.flow_files import write_flo, write_npz
    from anyview.media.images import write_pixels
    from anyview.output import output
    from anyview.report.flow import flow_pictures

    with output(out, [a, b, model], job="dense") as folder:
        folder.claim(*_FILES)
        result = anyview.dense(a, b, model=model, device=device, seed=seed)
        if not result.verified:
            folder.fail()
        write_npz(folder.stage("flow.npz"), result.image_size, result.strips)
        write_flo(folder.stage("flow.flo"), result.image_size, result.strips)
        pictures = flow_pictures(result, b)
        for name, pixels in pictures.items():
            write_pixels(folder.stage(f"{name}.png", is_illustration=name != "warped"), pixels)
        folder.sources = [b]
    if not result.verified:
        say("No overlap found.")
        raise typer.Exit(NO_OVERLAP)
    confident = (pictures["confidence"] > 127).mean()
    say(f"{confident:.0%} of the pixels are matched with confidence. Wrote {out}.")
