from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Device, Seed
from anyview.cli.output import NO_OVERLAP
from anyview.storage import refuse_foreign, refuse_overwriting

_FILES = ("flow.flo", "flow.npz", "warped.png", "flow.png", "confidence.png")


def dense(
    a: Annotated[Path, typer.Argument(help="The picture for whose every pixel a match is sought.")],
    b: Annotated[Path, typer.Argument(help="The picture in which to seek them.")],
    out: Annotated[Path, typer.Option(help=f"Folder for {', '.join(_FILES)}.")],
    model: Annotated[
        str | None,
        typer.Option(
            help="One model for keypoints and grid alike.", show_default="gift-polar and gift-dense"
        ),
    ] = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Match every pixel. Exits with 1, and confidence is zero, when the pictures do not overlap."""
    from anyview.media.flow_files import is_own_npz, write_flo, write_npz
    from anyview.media.images import write_pixels
    from anyview.report.flow import flow_pictures

    refuse_overwriting([out / name for name in _FILES], [a, b, model])
    if not is_own_npz(out / "flow.npz"):
        refuse_foreign(out, _FILES)
    result = anyview.dense(a, b, model=model, device=device, seed=seed)
    write_npz(out / "flow.npz", result.image_size, result.strips)
    write_flo(out / "flow.flo", result.image_size, result.strips)
    pictures = flow_pictures(result, b)
    for name, pixels in pictures.items():
        write_pixels(out / f"{name}.png", pixels)
    if not result.verified:
        print("No overlap found.")
        raise typer.Exit(NO_OVERLAP)
    print(
        f"{(pictures['confidence'] > 127).mean():.0%} of the pixels are matched with confidence. Wrote {out}."
    )
