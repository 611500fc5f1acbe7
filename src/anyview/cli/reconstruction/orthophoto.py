"""`anyview orthophoto`"""

from dataclasses import asdict
from typing import Annotated

import typer

import anyview
from anyview.cli.options import Json
from anyview.cli.reconstruction.collections import DepthSize, MovedPhotos, Run, Scheduler, Workers, call_job
from anyview.cli.terminal import say, say_json


def orthophoto(
    run: Run,
    resolution: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="The side of a pixel.", show_default="the photos' own"),
    ] = None,
    fast: Annotated[
        bool, typer.Option("--fast", help="Drape the photos over the sparse points. Buildings will lean.")
    ] = False,
    as_json: Json = False,
    max_size: DepthSize = None,
    photos: MovedPhotos = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a true orthophoto and a surface model of a model on the map. It densifies first if need be."""
    result = call_job(anyview.orthophoto, locals())
    if as_json:
        fields = asdict(result) | {
            name: str(getattr(result, name)) for name in ("orthophoto", "dsm", "report")
        }
        del fields["preview"]
        say_json(fields)
        return
    width, height = result.size
    say(
        f"{result.area:,.0f} m² from {result.photos} photos, at {100 * result.resolution:.3g} cm a pixel: "
        f"{width} by {height} pixels in {result.crs}.",
        f"Wrote {result.orthophoto} and {result.dsm}",
        f"See {result.report}",
    )
