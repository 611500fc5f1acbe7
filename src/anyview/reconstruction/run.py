"""From a folder of images to hloc's files and COLMAP's models: the stages in order, as one transaction."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from anyview.errors import AnyviewError
from anyview.matching.network.describer import get_describer
from anyview.output import Output, output
from anyview.reconstruction.earlier import (
    DENSE_FILES,
    ORTHOPHOTO_FILES,
    EarlierModels,
    gps_fix,
    is_undistorted,
)
from anyview.reconstruction.export import hloc, undistort
from anyview.reconstruction.georeference.contradictions import check_against_fixes
from anyview.reconstruction.georeference.control_points import ControlList, read_control_points
from anyview.reconstruction.job import Job
from anyview.reconstruction.models import build_models, undistort_stored_model
from anyview.reconstruction.options import MappingOptions
from anyview.reconstruction.record import CACHE, RECORD, Basis, Record, places_of, reporting_solver_errors
from anyview.reconstruction.request import Request
from anyview.reconstruction.result import Collection
from anyview.reconstruction.sfm.cameras import is_wide_angle
from anyview.reconstruction.video import FRAMES, extract_frames
from anyview.viewgraph.build import build_view_graph, portable_model
from anyview.viewgraph.executors import Dask, Executor, local_executor
from anyview.viewgraph.graph import ViewGraph
from anyview.viewgraph.images import ImageFile, find_mask, image_names
from anyview.viewgraph.store.folder import FolderStore
from anyview.viewgraph.verification import TwoViewVerifier

_logger = logging.getLogger(__name__)
REPORT = "report.html"


@dataclass(frozen=True)
class FinishedRun:
    """A run whose files are staged, and which lacks only its report."""

    result: Collection
    graph: ViewGraph
    record: Record  # of the models that the folder will hold, which `collect` may have kept
    models_folder: Path  # holds sparse/
    report: Path | None  # where to write it; None when the run leaves the earlier result as it was


@contextmanager
def run_collection(source: Path, folder: Path, with_models: bool, request: Request) -> Iterator[FinishedRun]:
    """Do the work of `collect` or `reconstruct`. All is committed when the caller's block ends."""
    is_video = source.is_file()
    mapping = request.mapping_options(is_video)
    model, device = portable_model(request.model), request.device and str(request.device)
    describer = get_describer(model, "cpu" if request.scheduler else device)
    inputs = source, request.pairs, request.gcp, request.intrinsics, request.model

    with output(folder, inputs, job="collection") as out, ExitStack() as resources:
        out.claim(*hloc.FILES, REPORT)
        if is_video:
            out.sources = [source]
            image_folder, names = extract_frames(source, folder, out, request.progress)
        else:
            image_folder, names = source, _list_images(source, folder, out, request)
        images = _image_files(image_folder.resolve(), names, request)
        pairs = request.pair_selector(names, is_video, with_models)
        control = _read_control(Path(request.gcp), images, mapping) if request.gcp else None
        warnings = _mask_warnings(images, request) + (control.warnings if control else [])

        basis = request.basis(images, describer.fingerprint, is_video)
        earlier = EarlierModels(out, folder, basis)
        if not with_models:
            earlier.keep_or_refuse()
        elif not earlier.are_reusable():
            earlier.replace_or_refuse(images, request.undistort)
        elif request.undistort and not earlier.has_undistorted():
            earlier.claim_undistorted(images)

        executor: Executor
        if request.scheduler:
            executor = resources.enter_context(Dask(request.scheduler))
        else:  # each worker on a GPU holds a context of its own there
            executor = local_executor(request.workers or (1 if describer.device != "cpu" else None))
        is_wide = mapping.camera_model is not None and is_wide_angle(mapping.camera_model)
        graph = build_view_graph(
            images,
            pairs,
            resources.enter_context(FolderStore(out.cache(CACHE))),
            executor,
            verifier=TwoViewVerifier(request.effort, is_wide),
            max_keypoints=request.max_keypoints,
            max_size=request.max_size,
            model=model,
            device=device,
            seed=request.seed,
            progress=request.progress,
        )

        record, models_folder = Record(), folder
        if with_models:
            job = Job(graph, image_folder.resolve(), mapping, executor, out.scratch(), request.progress)
            with reporting_solver_errors(source):
                if earlier.are_reusable() and list(earlier.record.photos) == job.names:
                    record = _reuse_models(job, out, folder, earlier, request)
                else:
                    record = _make_models(job, out, earlier, images, control, basis, request)
                    models_folder = out.stage(RECORD).parent
        elif earlier.has_same_features():
            record = earlier.record
        warnings = hloc.stage_hloc_files(graph, out, record.false_links) + warnings
        if with_models or earlier.has_same_features():
            # The cache may have been made again under other keys, or the weights moved.
            keys = {image.name: image.stored.key for image in graph.images}
            replace(
                record,
                photos=keys,
                model=model,
                image_folders=[FRAMES] if is_video else places_of(source, folder),
                mask_folders=places_of(Path(request.masks), folder) if request.masks else [],
            ).write(out.stage(RECORD))

        has_answer = bool(record.models) if with_models else any(graph.counts.values())
        is_saved = has_answer or not out.fail()
        result = _collection(graph, folder, record if with_models else Record(), warnings, is_saved)
        for warning in result.warnings:
            _logger.warning("%s", warning)
        shown = record if with_models or earlier.are_intact() else Record()
        yield FinishedRun(result, graph, shown, models_folder, out.stage(REPORT) if is_saved else None)


def _list_images(source: Path, folder: Path, out: Output, request: Request) -> list[str]:
    """The images' names. Masks and earlier results may lie among them."""
    root, results = source.resolve(), folder.resolve()
    if root.is_relative_to(results / undistort.FOLDER):
        raise AnyviewError(f"{source}: is part of the result in {folder}; choose another folder")
    # Earlier releases wrote no manifest, by which the listing would know their results.
    own = {results / name for name in out.earlier_files()}
    is_own_frames = root == results / FRAMES
    if is_own_frames:
        out.keep(f"{FRAMES}/*")
        own.clear()
    masks = Path(request.masks).resolve() if request.masks else None
    paths = {name: (root / name).resolve() for name in image_names(source, folder)}
    if masks == root:
        own.update(root / f"{name}.png" for name in paths)
    elif masks is not None and not root.is_relative_to(masks):
        own.update(path for path in paths.values() if path.is_relative_to(masks))
    names = [name for name, path in paths.items() if path not in own and root / name not in own]
    if len(names) < 2:
        raise AnyviewError(f"{source}: needs at least 2 photos, and holds {len(names)}")
    if not is_own_frames:
        out.sources = [root / name for name in names]
    return names


def _image_files(folder: Path, names: Sequence[str], request: Request) -> list[ImageFile]:
    masks = Path(request.masks).resolve() if request.masks else None
    return [ImageFile(name, folder / name, masks and find_mask(masks, name)) for name in names]


def _read_control(path: Path, images: Sequence[ImageFile], options: MappingOptions) -> ControlList:
    control = read_control_points(path, [image.name for image in images])
    fixes = {image.name: fix for image in images if (fix := gps_fix(image))}
    return check_against_fixes(control, fixes, options)


def _mask_warnings(images: Sequence[ImageFile], request: Request) -> list[str]:
    lacking = [image.name for image in images if image.mask is None]
    if not request.masks or not lacking:
        return []
    if len(lacking) == len(images):
        raise AnyviewError(
            f"{request.masks}: holds no mask for any photo; that of {lacking[0]} is {lacking[0]}.png"
        )
    return [f"{len(lacking)} photos have no mask and are used whole, such as {lacking[0]}"]


def _staged_model_files(out: Output) -> list[str]:
    staging = out.stage(RECORD).parent
    names = (path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    return sorted(name for name in names if name not in hloc.FILES and not name.startswith(f"{FRAMES}/"))


def _reuse_models(job: Job, out: Output, folder: Path, earlier: EarlierModels, request: Request) -> Record:
    _logger.info("%s: its model was made from this same input, and is kept", folder)
    kept = earlier.record.files
    if request.undistort and not earlier.has_undistorted():
        undistort_stored_model(job, out, folder / "sparse" / "0")
        kept = [name for name in kept if not is_undistorted(name)]
    out.keep(*kept, *DENSE_FILES, *ORTHOPHOTO_FILES)
    return replace(earlier.record, files=sorted([*kept, *_staged_model_files(out)]))


def _make_models(
    job: Job,
    out: Output,
    earlier: EarlierModels,
    images: Sequence[ImageFile],
    control: ControlList | None,
    basis: Basis,
    request: Request,
) -> Record:
    if earlier.are_reusable():  # but other images have turned out to be usable, as after installing an extra
        earlier.replace_or_refuse(images, request.undistort)
    record = build_models(job, out, earlier, control, request.undistort)
    return replace(record, files=_staged_model_files(out), basis=basis)


def _collection(
    graph: ViewGraph, folder: Path, record: Record, warnings: list[str], is_saved: bool
) -> Collection:
    names = [image.name for image in graph.images]
    result = Collection(
        folder=folder,
        pairs={(names[a], names[b]): count for (a, b), count in sorted(graph.counts.items())},
        groups=[[names[index] for index in group] for group in graph.groups()],
        models=[model.photos for model in record.models],
        left_out=graph.left_out() | record.left_out,
        warnings=list(dict.fromkeys(warnings + record.warnings)),
        is_saved=is_saved,
    )
    if not record.models:
        return result
    largest = record.models[0]
    return replace(
        result,
        points=largest.points,
        reprojection_error=largest.reprojection_error,
        crs=largest.crs,
        gps_rms=largest.gps_rms,
        accuracy=largest.accuracy,
        control_points=tuple(largest.control_points),
        false_links=tuple(record.false_links),
    )
