"""From a folder of photos to hloc's files and COLMAP's models: the stages in order."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from anyview.errors import AnyviewError
from anyview.matching.features.describer import ModelSource, get_describer
from anyview.matching.features.model_files import model_file
from anyview.matching.matcher import checked_effort, checked_seed
from anyview.matching.options import DEFAULT_KEYPOINTS, Effort
from anyview.media.images import list_images, natural_order
from anyview.progress import Listener
from anyview.reconstruction.export import hloc, undistort
from anyview.reconstruction.georeference.control_points import read_control_points
from anyview.reconstruction.job import Job
from anyview.reconstruction.models import build_models, refuse_foreign_models
from anyview.reconstruction.options import MappingOptions
from anyview.reconstruction.result import Collection, ControlPoint
from anyview.reconstruction.sfm.calibration import read_calibration
from anyview.reconstruction.sfm.cameras import is_wide_angle, parse_camera_model
from anyview.reconstruction.video import FRAMES, extract_frames
from anyview.storage import refuse_foreign, refuse_overwriting
from anyview.viewgraph import build as gather
from anyview.viewgraph.executors import start_workers
from anyview.viewgraph.graph import ViewGraph
from anyview.viewgraph.pairs.lists import read_pair_list
from anyview.viewgraph.pairs.selection import METHODS
from anyview.viewgraph.settings import Settings
from anyview.viewgraph.store.matches import CACHE, STORE, open_store
from anyview.viewgraph.tasks import mask_file
from anyview.weights import SHIPPED

REPORT = "report.html"
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Request:
    """The keywords of `collect` and `reconstruct`."""

    pairs: PathLike = "auto"
    neighbours: int = 10
    effort: Effort = "auto"
    max_keypoints: int = DEFAULT_KEYPOINTS
    max_size: int | None = None
    masks: PathLike | None = None
    model: ModelSource | None = None
    device: str | None = None
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    progress: Listener | None = None
    camera_model: str | None = None
    intrinsics: PathLike | None = None
    single_camera: bool = False
    gcp: PathLike | None = None
    undistort: bool = False
    reproducible: bool = False

    def __post_init__(self) -> None:
        for name in ("neighbours", "max_keypoints", "workers", "max_size"):
            value = getattr(self, name)
            if (value is not None or name in ("neighbours", "max_keypoints")) and not (
                isinstance(value, Integral) and int(value) >= 1
            ):
                raise AnyviewError(f"{name} must be a whole number of at least 1, not {value!r}")


def _mapping_options(request: Request, is_video: bool) -> MappingOptions:
    model = parse_camera_model(request.camera_model) if request.camera_model else None
    intrinsics = read_calibration(Path(request.intrinsics), model) if request.intrinsics else None
    model = intrinsics.model_name if intrinsics else model
    if request.undistort and model == "EQUIRECTANGULAR":
        raise AnyviewError("--undistort: no pinhole picture can hold an equirectangular photo")
    return MappingOptions(model, intrinsics, request.single_camera or is_video, request.reproducible)


def _settings(photos: Path, out: Path, request: Request, lens: str | None) -> Settings:
    model, options = request.model or SHIPPED, checked_effort(request.effort)
    return Settings(
        photos.resolve(),
        out.resolve() / CACHE,
        str(model if model_file(model) != Path(str(model)) else model_file(model).resolve()),
        get_describer(model, "cpu" if request.scheduler else request.device).fingerprint,
        None if request.device is None else str(request.device),
        int(request.max_keypoints),
        # Most pairs of a collection do not overlap, and its photos have nearer neighbours than a steep slant.
        replace(options, tilts=options.tilts if options.exhaustive else ()),
        checked_seed(request.seed),
        request.max_size and int(request.max_size),
        Path(request.masks).resolve() if request.masks else None,
        lens is not None and is_wide_angle(lens),
    )


def _photo_names(photos: Path, out: Path, masks: Path | None) -> list[str]:
    """Masks and our own pictures may lie among the photos."""
    skipped = [out.resolve() / undistort.FOLDER, out.resolve() / FRAMES, *filter(None, [masks])]
    skipped = [folder for folder in skipped if not photos.resolve().is_relative_to(folder)]
    paths = (path for path in list_images(photos) if not any(map(path.resolve().is_relative_to, skipped)))
    names = {path.relative_to(photos).as_posix() for path in paths}
    if masks == photos.resolve():
        names -= {f"{name}.png" for name in names}
    if len(names) < 2:
        raise AnyviewError(f"{photos}: needs at least 2 photos, and holds {len(names)}")
    return sorted(names, key=lambda name: (natural_order(name), name))


def _mask_warnings(masks: Path | None, names: list[str]) -> list[str]:
    lacking = [name for name in names if masks and mask_file(masks, name) is None]
    if len(lacking) == len(names):
        raise AnyviewError(f"{masks}: holds no mask for any photo; that of {names[0]} is {names[0]}.png")
    return [f"{len(lacking)} photos have no mask and are used whole, such as {lacking[0]}"] if lacking else []


def _result(graph: ViewGraph, out: Path, ledger: dict[str, Any], warnings: list[str]) -> Collection:
    names, models = [entry.name for entry in graph.entries], ledger.get("models", [])
    first = models[0] if models else {}
    return Collection(
        folder=out,
        pairs={(names[a], names[b]): count for (a, b), count in sorted(graph.counts.items())},
        groups=[[names[index] for index in group] for group in graph.groups()],
        models=[model["photos"] for model in models],
        left_out=graph.left_out() | ledger.get("left_out", {}),
        warnings=warnings + ledger.get("warnings", []),
        control_points=tuple(ControlPoint(**point) for point in first.get("control_points", [])),
        **{key: first[key] for key in ("points", "reprojection_error", "crs", "gps_rms") if first},
    )


@contextmanager
def run_collection(
    source: Path, out: Path, with_models: bool, request: Request
) -> Iterator[tuple[Collection, ViewGraph, list[dict[str, Any]]]]:
    """The result, its graph and its models' summaries. The folder stays locked meanwhile, for the report."""
    is_video, listener = source.is_file(), request.progress
    mapping = _mapping_options(request, is_video)
    settings = _settings(out / FRAMES if is_video else source, out, request, mapping.camera_model)
    names = [] if is_video else _photo_names(source, out, settings.masks)
    own = (*hloc.FILES, REPORT)
    refuse_overwriting([out / name for name in own], [request.pairs, request.gcp, request.intrinsics, source])
    if not (out / STORE).exists() and not hloc.is_ours(out):
        refuse_foreign(out, own)
    if with_models:
        refuse_foreign_models(out, request.undistort)

    with open_store(out) as store:
        names = extract_frames(source, out, listener) if is_video else names
        choice = (
            str(request.pairs) if request.pairs in METHODS else read_pair_list(Path(request.pairs), names)
        )
        control = read_control_points(Path(request.gcp), names) if request.gcp else None
        warnings = _mask_warnings(settings.masks, names) + (control.warnings if control else [])
        # Each worker on a GPU holds a context of its own there.
        on_gpu = not request.scheduler and settings.describer().device.type == "cuda"
        with start_workers(request.workers or (1 if on_gpu else None), request.scheduler) as pool:
            graph = ViewGraph(settings, store, *gather.describe_all(settings, names, pool, listener), {}, {})
            gather.match_all(
                graph,
                "video" if is_video and choice == "auto" else choice,
                int(request.neighbours),
                pool,
                listener,
                with_models,
            )
            warnings = hloc.write_hloc(graph, out) + warnings
            job = Job(graph, mapping, pool, settings.cache / "mapping", listener)
            ledger = build_models(job, out, control, request.undistort) if with_models else {}
        yield _result(graph, out, ledger, warnings), graph, ledger.get("models", [])
