"""`align` and `warp`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Band, Device, Effort, Json, Model, Seed, Transform
from anyview.cli.output import NO_OVERLAP, plain, report_problems
from anyview.cli.progress import showing_progress
from anyview.storage import beside, refuse_overwriting

_KEYS = (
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
        result = align_files(moving, fixed, out, save, transform, band, effort, model, device, seed, show)
    report_problems({}, result.warnings)
    if as_json:
        print(json.dumps({key: getattr(result, key) for key in _KEYS}, default=plain))
    elif not result.verified:
        print(f"No overlap found: {result.reason}.")
    else:
        print(
            f"Transform: {result.transform}{', mirrored' * result.mirrored}. Its matches miss by "
            f"{result.error:.2f} px, and support {result.support:.0%} of the overlap."
        )
        if result.shift_metres:
            print("It moved {:.2f} m east and {:.2f} m north.".format(*result.shift_metres))
        print(f"Wrote {out}. {beside(out, 'overlay')} is grey where they agree, and hatched without support.")
    if not result.verified:
        raise typer.Exit(NO_OVERLAP)


def warp(
    source: Annotated[
        Path,
        typer.Argument(metavar="PICTURE_OR_CSV", help="A picture of the moving one's size, or points in it."),
    ],
    saved: Annotated[Path, typer.Option("--with", help="A file from `anyview align --save`.")],
    out: Annotated[Path, typer.Option(help="The result, in the fixed picture's frame.")],
    nearest: Annotated[
        bool | None,
        typer.Option("--nearest/--smooth", help="Keep labels from blending.", show_default="by its look"),
    ] = None,
    inverse: Annotated[bool, typer.Option("--inverse", help="Take points from fixed to moving.")] = False,
) -> None:
    """Apply a saved alignment to another picture, to labels, or to a CSV with columns x and y."""
    refuse_overwriting([out], [source, saved])
    alignment = anyview.load_alignment(saved)
    if source.suffix.lower() in (".csv", ".tsv", ".txt"):
        from anyview.media.tables import move_points

        print(
            f"Wrote {move_points(source, out, alignment.unmap if inverse else alignment.map)} points "
            f"to {out}."
        )
        return
    if inverse:
        raise anyview.AnyviewError(
            f"{source}: --inverse is for points; for a picture, align the other way round"
        )
    with showing_progress() as show:
        alignment.warp_file(source, out, nearest=nearest, progress=show)
    print(f"Wrote {out}.")
