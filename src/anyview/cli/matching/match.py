from pathlib import Path
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Device, Effort, Json, Model, Seed
from anyview.cli.terminal import NO_OVERLAP, say, say_json

_JSON_KEYS = ("model", "matrix", "rotation", "zoom", "used", "confidence", "reason", "mirrored")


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
    from anyview.output import output
    from anyview.report.summaries import match_summary

    with output(None, [a, b, mask0, mask1, model], job="match") as out:
        if plot:
            from anyview.report.matches import check_plot_name, plot_matches

            check_plot_name(plot)
            staged = out.named(plot, is_illustration=True)
        result = anyview.match(
            a, b, mask0=mask0, mask1=mask1, effort=effort, model=model, device=device, seed=seed
        )
        if plot:
            plot_matches(a, b, result, staged)
    if as_json:
        figures = {key: getattr(result, key) for key in _JSON_KEYS}
        say_json({"verified": result.verified, "matches": len(result.points0), **figures})
    else:
        say(match_summary(result))
        if result.matrix is not None:
            say(*("".join(f"{value:14.6g}" for value in row) for row in result.matrix))
    if not result.verified:
        raise typer.Exit(NO_OVERLAP)
