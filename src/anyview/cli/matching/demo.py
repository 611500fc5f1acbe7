from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Device
from anyview.cli.output import NO_OVERLAP, summary
from anyview.storage import refuse_foreign

_ROTATION, _ZOOM = 130.0, 2.5


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the pictures.")] = Path("anyview-demo"),
    device: Device = None,
) -> None:
    """Match a sample photo with a rotated close-up of it, and draw the result. Works offline."""
    import cv2
    import numpy as np

    from anyview.media.images import read_pixels, write_pixels
    from anyview.report.matches import plot_matches

    photo = read_pixels(Path(__file__).with_name("demo.jpg"))
    height, width = photo.shape[:2]
    truth = cv2.getRotationMatrix2D((width / 2, height / 2), _ROTATION, _ZOOM)
    first, second, plot = out / "photo.png", out / "close-up.png", out / "matches.jpg"
    if not first.is_file() or not np.array_equal(read_pixels(first), photo):
        refuse_foreign(out, (path.name for path in (first, second, plot)))
    write_pixels(first, photo)
    write_pixels(second, cv2.warpAffine(photo, truth, (width, height), flags=cv2.INTER_CUBIC))
    print(f"Matching {first} with {second}, which is rotated {_ROTATION:g} degrees and zoomed {_ZOOM:g}x.")

    result = anyview.match(first, second, device=device)
    print(summary(result))
    if not result.verified:
        raise typer.Exit(NO_OVERLAP)
    errors = np.linalg.norm(result.points0 @ truth[:, :2].T + truth[:, 2] - result.points1, axis=1)
    print(f"The median match lies {np.median(errors):.2f} pixels from the truth.")
    plot_matches(first, second, result, summary(result), plot)
    print(f"See {plot}")
