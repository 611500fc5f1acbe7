"""`densify` and `orthophoto`."""

from pathlib import Path

from anyview.errors import require
from anyview.progress import Listener, in_steps
from anyview.reconstruction.result import DenseCloud, Orthophoto
from anyview.workflows.collections import NEEDED_MODULES, PathLike

_DENSIFY_STEPS = (("checking", "reading"), ("depth maps",), ("fusing", "writing"))
_ORTHOPHOTO_STEPS = (("exposure", "surface"), ("orthophoto", "saving"))


def densify(
    run: PathLike,
    *,
    max_size: int | None = None,
    photos: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Listener | None = None,
) -> DenseCloud:
    """Make a dense, coloured cloud with normals, by semi-global matching and the fusion of depth maps.

    It writes dense.ply, and dense.laz for a model on the map. A cloud of the same model is kept, and a run
    that was stopped resumes.

    Args:
        run: A folder that `reconstruct` wrote. Its largest model is used.
        max_size: The longer side of a depth map in pixels. The default is that of the folder's earlier cloud,
            or else 1,000.
        photos: The folder of photos, if it has moved since the model was made.
        workers: The number of local processes. The default is one a core.
        scheduler: A Dask scheduler's address, to work there in their place.
        progress: Called with a `Progress` as work finishes; `print` will do.

    Returns:
        The files, the number of points, and the photos that gave none.

    Raises:
        AnyviewError: The model or its photos are missing or damaged, or `run` cannot be written or is in use.

    Examples:
        >>> cloud = anyview.densify("run", progress=print)
        >>> print(cloud.ply, cloud.points)
    """
    require("collections", *NEEDED_MODULES)
    from anyview.reconstruction.stereo.run import StereoRequest, run_densify

    request = StereoRequest(max_size, photos, workers, scheduler, in_steps(progress, _DENSIFY_STEPS))
    return run_densify(Path(run), request)


def orthophoto(
    run: PathLike,
    resolution: float | None = None,
    fast: bool = False,
    *,
    max_size: int | None = None,
    photos: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Listener | None = None,
) -> Orthophoto:
    """Make a true orthophoto and a digital surface model, by draping the photos over the dense cloud.

    It writes orthophoto.tif and dsm.tif as cloud-optimised GeoTIFFs, and map.html, a report for a client.
    It runs `densify` first unless the folder holds that cloud.

    Args:
        run: A folder that `reconstruct` wrote, whose model is on the map.
        resolution: The side of a pixel in metres. The default is the photos' own ground sample distance.
        fast: Whether to drape the photos over the sparse points, which leaves buildings leaning.
        max_size: As for `densify`.
        photos: As for `densify`.
        workers: As for `densify`.
        scheduler: As for `densify`.
        progress: As for `densify`.

    Returns:
        The files, their resolution and area, and the model's accuracy. A notebook shows it as a picture.

    Raises:
        AnyviewError: As for `densify`; or the model is not on the map, or its photos do not look down.

    Examples:
        >>> result = anyview.orthophoto("run", resolution=0.05)
        >>> print(result.orthophoto, result.dsm, result.area)
    """
    require("collections", *NEEDED_MODULES)
    from anyview.reconstruction.orthophoto.run import run_orthophoto
    from anyview.reconstruction.request import checked_metres
    from anyview.reconstruction.stereo.run import StereoRequest
    from anyview.report.map import map_overview
    from anyview.report.pages import write_page

    resolution = None if resolution is None else checked_metres("resolution", resolution)
    steps = (*_DENSIFY_STEPS[: 1 if fast else None], *_ORTHOPHOTO_STEPS)
    request = StereoRequest(max_size, photos, workers, scheduler, in_steps(progress, steps))
    with run_orthophoto(Path(run), resolution, bool(fast), request) as finished:
        write_page("map.html", finished.report, **map_overview(finished))
    return finished.result
