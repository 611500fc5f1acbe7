"""`anyview reconstruct`"""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import anyview
from anyview.cli.options import Device, Effort, Json, Model, Seed
from anyview.cli.reconstruction.collections import (
    Keypoints,
    Masks,
    MaxSize,
    Neighbours,
    Out,
    Pairs,
    Photos,
    Scheduler,
    Workers,
    run_job,
    say_overlaps,
    say_report,
)
from anyview.cli.terminal import NO_OVERLAP, say, say_json

if TYPE_CHECKING:
    from anyview.reconstruction.result import Accuracy, Collection, ControlPoint

_NAMED_LINKS = 3


def reconstruct(
    photos: Photos,
    out: Out,
    camera_model: Annotated[
        str | None,
        typer.Option(help="fisheye, equirectangular, or any of COLMAP's.", show_default="simple_radial"),
    ] = None,
    intrinsics: Annotated[
        Path | None, typer.Option(help="OpenCV's calibration file, or COLMAP's cameras.txt.")
    ] = None,
    single_camera: Annotated[
        bool, typer.Option("--single-camera", help="Photos of one size share a camera.")
    ] = False,
    gcp: Annotated[Path | None, typer.Option(help="Control points: OpenDroneMap's gcp_list.txt.")] = None,
    gps_accuracy: Annotated[
        float | None,
        typer.Option(
            metavar="METRES",
            help="The horizontal standard deviation of the photos' GPS.",
            show_default="from their tags, or the fit",
        ),
    ] = None,
    gcp_accuracy: Annotated[
        float | None,
        typer.Option(
            metavar="METRES", help="The standard deviation of the control points.", show_default="0.02"
        ),
    ] = None,
    undistort: Annotated[
        bool,
        typer.Option("--undistort", help="Write undistorted/, for dense stereo, splatting and nerfstudio."),
    ] = False,
    reproducible: Annotated[
        bool, typer.Option("--reproducible", help="Map on one thread, to get the same model every time.")
    ] = False,
    as_json: Json = False,
    pairs: Pairs = "auto",
    neighbours: Neighbours = 10,
    effort: Effort = "auto",
    max_keypoints: Keypoints = 4096,
    max_size: MaxSize = None,
    masks: Masks = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Collect, then build COLMAP's sparse model and put it on the map. Exits with 1 if there is none."""
    result = run_job(anyview.reconstruct, locals())
    total = len({*result.left_out, *(name for names in result.models for name in names)})
    placed = len(result.models[0]) if result.models else 0
    if as_json:
        figures = {key: getattr(result, key) for key in ("points", "reprojection_error", "crs", "gps_rms")}
        figures |= {"control_points": [*map(asdict, result.control_points)], "left_out": result.left_out}
        figures |= {
            "accuracy": result.accuracy and asdict(result.accuracy),
            "false_links": result.false_links,
        }
        say_json({"photos": total, "placed": placed, **figures, "warnings": result.warnings})
    else:
        say_overlaps(result)
        if placed:
            _say_models(result, total)
        else:
            say(f"No model could be built: {_commonest_cause(result)}.")
        say_report(result)
    if not placed:
        raise typer.Exit(NO_OVERLAP)


def _commonest_cause(result: "Collection") -> str:
    if not result.groups:
        return "no two photos overlap"
    return Counter(result.left_out[name] for name in result.groups[0]).most_common(1)[0][0]


def _say_models(result: "Collection", total: int) -> None:
    for number, names in enumerate(result.models):
        say(f"{result.folder / 'sparse' / str(number)}: {len(names)} photos")
    say(
        f"Placed {len(result.models[0])} of {total} photos, with {result.points} points "
        f"and a mean error of {result.reprojection_error:.2f} px."
    )
    if result.false_links:
        named = ", ".join(" with ".join(link) for link in result.false_links[:_NAMED_LINKS])
        more = ", and others in the report" if len(result.false_links) > _NAMED_LINKS else ""
        say(f"Links that contradict the model were dropped: {named}{more}.")
    if result.crs:
        gps = "" if result.gps_rms is None else f"; the cameras lie {result.gps_rms:.2f} m RMS from their GPS"
        say(f"On the map in {result.crs}{gps}.")
    if result.accuracy:
        _say_accuracy(result.accuracy)
    for point in result.control_points:
        say(f"{'Check' if point.is_check else 'Control'} point {point.name}: {_residuals(point)}")


def _say_accuracy(accuracy: "Accuracy") -> None:
    say(f"Levelled by {accuracy.levelled_by}, to about {accuracy.tilt_std_deg:.1f}°.")
    for subject, horizontal, vertical in accuracy.errors():
        height = "" if vertical is None else f", {vertical:.3f} m vertically"
        say(f"{subject}: {horizontal:.3f} m RMS horizontally{height}.")


def _residuals(point: "ControlPoint") -> str:
    parts = []
    if point.residual is not None:
        parts.append(f"{point.residual:.3f} m off")
    if point.is_check and parts:
        return parts[0]
    if point.used and point.left_out_residual is not None:
        parts.append(f"{point.left_out_residual:.3f} m when left out")
    if not point.used:
        parts.append("not used")
    return ", ".join(parts)
