from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.matching.summary import summary
from anyview.cli.options import Device
from anyview.cli.terminal import NO_OVERLAP, say

_ROTATION = 130.0  # degrees
_ZOOM = 2.5
_FILES = ("photo.png", "close-up.png", "matches.jpg")


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the pictures.")] = Path("anyview-demo"),
    device: Device = None,
) -> None:
    """Match a sample photo with a rotated close-up of it, and draw the result. Works offline."""
    import cv2
    import numpy as np

    from anyview.media.images import read_pixels, write_pixels
    from anyview.output import output
    from anyview.report.matches import plot_matches

    photo = read_pixels(Path(__file__).with_name("demo.jpg"))
    height, width = photo.shape[:2]
    truth = cv2.getRotationMatrix2D((width / 2, height / 2), _ROTATION, _ZOOM)
    close_up = cv2.warpAffine(photo, truth, (width, height), flags=cv2.INTER_CUBIC)
    first, second, plot = _FILES
    with output(out, [], job="demo") as folder:
        folder.claim(*_FILES)
        result = anyview.match(photo, close_up, device=device)
        write_pixels(folder.stage(first), photo)
        write_pixels(folder.stage(second), close_up)
        plot_matches(photo, close_up, result, summary(result), folder.stage(plot, is_illustration=True))
    say(
        f"Matched {out / first} with {out / second}, "
        f"which is rotated {_ROTATION:g} degrees and zoomed {_ZOOM:g}x.",
        summary(result),
    )
    if not result.verified:
        raise typer.Exit(NO_OVERLAP)
    errors = np.linalg.norm(result.points0 @ truth[:, :2].T + truth[:, 2] - result.points1, axis=1)
    say(f"The median match lies {np.median(errors):.2f} pixels from the truth.", f"See {out / plot}")
