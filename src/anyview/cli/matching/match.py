import json
from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Device, Effort, Json, Model, Seed
from anyview.cli.output import NO_OVERLAP, summary
from anyview.storage import refuse_overwriting


def match(
    a: Annotated[Path, typer.Argument(help="The first picture.")],
    b: Annotated[Path, typer.Argument(help="The second picture.")],
    as_json: Json = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the matches into this file.")] = None,
    mask0: Annotated[
        Path | None, typer.Option(help="A picture of A's size. Where it is 0, A is ignored.")
    ] = None,
    mask1: Annotated[Path | None, typer.Option(help="The same for B.")] = None,
    effort: Effort = "auto",
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Match two pictures. Exits with 1 when they do not overlap."""
    if plot:
        from anyview.report.matches import check_plot_name, plot_matches

        check_plot_name(plot)
        refuse_overwriting([plot], [a, b, mask0, mask1, model])
    result = anyview.match(
        a, b, mask0=mask0, mask1=mask1, effort=effort, model=model, device=device, seed=seed
    )
    if plot:
        plot_matches(a, b, result, summary(result), plot)
    matrix = None if result.matrix is None else result.matrix.tolist()
    if as_json:
        report: dict[str, object] = {
            "verified": result.verified,
            "matches": len(result.points0),
            "model": result.model,
        }
        report |= {"matrix": matrix, "rotation": result.rotation, "zoom": result.zoom, "used": result.used}
        report |= {"confidence": result.confidence, "reason": result.reason, "mirrored": result.mirrored}
        print(json.dumps(report))
    else:
        print(summary(result))
        for row in matrix or []:
            print("".join(f"{value:14.6g}" for value in row))
    if not result.verified:
        raise typer.Exit(NO_OVERLAP)
