"""`collect` and `reconstruct`."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import anyview
from anyview.cli.options import Device, Effort, Json, Model, Seed
from anyview.cli.output import NO_OVERLAP, report_problems
from anyview.cli.progress import showing_progress

if TYPE_CHECKING:
    from anyview.reconstruction.result import Collection

Photos = Annotated[Path, typer.Argument(help="A folder of photos, subfolders included, or a video.")]
Out = Annotated[Path, typer.Option(help="Folder for the results. Run again to resume, or to add photos.")]
Pairs = Annotated[
    str,
    typer.Option(
        help="all, retrieval, sequential, or a file of two names a line. auto is all up to 50 photos."
    ),
]
Neighbours = Annotated[int, typer.Option(min=1, help="Partners a photo, by GPS, retrieval or sequence.")]
Keypoints = Annotated[int, typer.Option(min=1, help="In each photo.")]
MaxSize = Annotated[
    int | None,
    typer.Option(min=1, help="Read photos at up to this longer side.", show_default="2 megapixels"),
]
Masks = Annotated[
    Path | None, typer.Option(help="A folder with NAME.jpg.png for NAME.jpg; black is ignored.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Local processes.", show_default="one a core")]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler's address, to work there.")]


def _run(job: Any, arguments: dict[str, Any]) -> "Collection":
    with showing_progress() as show:
        result = job(**{key: value for key, value in arguments.items() if key != "as_json"}, progress=show)
    report_problems(result.left_out, result.warnings)
    return result


def _overlaps(result: "Collection") -> str:
    linked = sum(count > 0 for count in result.pairs.values())
    return (
        f"{linked} of {len(result.pairs)} pairs overlap, and connect {sum(map(len, result.groups))} photos."
    )


def collect(
    photos: Photos,
    out: Out,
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
    """Match a folder of photos, and write hloc's files and a report."""
    print(_overlaps(_run(anyview.collect, locals())))
    print(f"See {out / 'report.html'}")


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
    result = _run(anyview.reconstruct, locals())
    total = len({*result.left_out, *(name for names in result.models for name in names)})
    placed = len(result.models[0]) if result.models else 0
    if as_json:
        figures = {key: getattr(result, key) for key in ("points", "reprojection_error", "crs", "gps_rms")}
        figures |= {"control_points": [*map(asdict, result.control_points)], "left_out": result.left_out}
        print(json.dumps({"photos": total, "placed": placed, **figures, "warnings": result.warnings}))
    else:
        print(_overlaps(result))
        for index, names in enumerate(result.models):
            print(f"{out / 'sparse' / str(index)}: {len(names)} photos")
        print(
            "\n".join(_figures(result, placed, total))
            if placed
            else f"No model could be built: {_cause(result)}."
        )
        print(f"See {out / 'report.html'}")
    if not placed:
        raise typer.Exit(NO_OVERLAP)


def _cause(result: "Collection") -> str:
    photos = defaultdict[str, int](int)
    for name in result.groups[0] if result.groups else ():
        photos[result.left_out[name]] += 1
    return max(photos, key=photos.__getitem__, default="no two photos overlap")


def _figures(result: "Collection", placed: int, total: int) -> list[str]:
    lines = [
        f"Placed {placed} of {total} photos, with {result.points} points "
        f"and a mean error of {result.reprojection_error:.2f} px."
    ]
    if result.crs:
        gps = "" if result.gps_rms is None else f"; the cameras lie {result.gps_rms:.2f} m RMS from their GPS"
        lines.append(f"On the map in {result.crs}{gps}.")
    for point in result.control_points:
        misses = [
            f"{metres:.3f} m {when}"
            for metres, when in ((point.residual, "off"), (point.left_out_residual, "when left out"))
            if metres is not None
        ]
        lines.append(f"Control point {point.name}: {', '.join(misses + ['not used'] * (not point.used))}")
    return lines
