"""`anyview densify`"""

import typer

import anyview
from anyview.cli.options import Json
from anyview.cli.reconstruction.collections import DepthSize, MovedPhotos, Run, Scheduler, Workers, call_job
from anyview.cli.terminal import NO_OVERLAP, report_problems, say, say_json


def densify(
    run: Run,
    as_json: Json = False,
    max_size: DepthSize = None,
    photos: MovedPhotos = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a dense, coloured cloud of a finished model, on the CPU. Exits with 1 if it would be empty."""
    cloud = call_job(anyview.densify, locals())
    report_problems(cloud.left_out, ())
    if as_json:
        say_json(vars(cloud) | {"ply": cloud.ply and str(cloud.ply), "laz": cloud.laz and str(cloud.laz)})
    elif cloud.points:
        say(f"{cloud.points:,} points from {cloud.photos} photos.")
        say(*(f"Wrote {path}" for path in (cloud.ply, cloud.laz) if path))
    else:
        say("No dense cloud could be made: the photos confirm none of each other's depths.")
    if not cloud.points:
        raise typer.Exit(NO_OVERLAP)
