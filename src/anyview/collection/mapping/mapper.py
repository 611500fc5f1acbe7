"""Sparse models through COLMAP's incremental mapper, put in place only once they are whole."""

import json
import shutil
import zlib  # noqa: F401  (see database.py)
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pycolmap

from anyview.collection.cache.matches import refuse_foreign
from anyview.collection.graph import Graph
from anyview.collection.mapping.database import write_database
from anyview.collection.progress import Listener, Meter
from anyview.collection.settings import MIN_MATCHES, digest
from anyview.errors import AnyviewError
from anyview.storage import replacing, write_atomically

FILES = ("database.db", "sparse", "points.ply")
_STAMP = "mapping.json"
_VERSION = 1
_MIN_PHOTOS = 3


def ply_name(index: int) -> str:
    return f"points-{index}.ply" if index else "points.ply"


def refuse_foreign_models(out: Path, cache: Path) -> None:
    refuse_foreign(out, cache / _STAMP, FILES)


@contextmanager
def _colmap_errors(out: Path) -> Iterator[None]:
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, pycolmap.logging.FATAL
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        raise AnyviewError(f"{out}: the model could not be written or read ({error})") from error
    finally:
        pycolmap.logging.minloglevel = level


def build_models(graph: Graph, out: Path, listener: Listener | None) -> list[pycolmap.Reconstruction]:
    """Largest first, in sparse/0 and on. Those already made from the same matches are read, not remade."""
    stamp = graph.settings.cache / _STAMP
    inputs = digest([(entry.name, entry.key) for entry in graph.entries], [*map(graph.key, graph.links())])
    with _colmap_errors(out):
        made = json.loads(stamp.read_bytes()) if stamp.exists() else {}
        if made.get("inputs") != inputs or not all((out / name).exists() for name in made["files"]):
            write_atomically(
                stamp, json.dumps({"version": _VERSION, "files": made.get("files", [])}).encode()
            )
            scratch = stamp.with_name("mapping")
            shutil.rmtree(scratch, ignore_errors=True)
            count = _map(graph, scratch, listener)
            files = sorted(
                path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file()
            )
            for name in files:
                with (scratch / name).open("rb") as source, replacing(out / name) as target:
                    shutil.copyfileobj(source, target)
            for name in set(made.get("files", [])) - set(files):  # an earlier run had more models
                _remove(out, name)
            made = {"version": _VERSION, "inputs": inputs, "models": count, "files": files}
            write_atomically(stamp, json.dumps(made).encode())
            shutil.rmtree(scratch)
        return [pycolmap.Reconstruction(out / "sparse" / str(index)) for index in range(made["models"])]


def _remove(out: Path, name: str) -> None:
    path = out / name
    path.unlink(missing_ok=True)
    if path.parent.is_dir() and not any(path.parent.iterdir()):
        path.parent.rmdir()


def _map(graph: Graph, folder: Path, listener: Listener | None) -> int:
    (folder / "raw").mkdir(parents=True)
    write_database(graph, folder / FILES[0])
    seed = graph.settings.seed % 2**31
    options = pycolmap.IncrementalPipelineOptions(
        min_model_size=_MIN_PHOTOS,
        extract_colors=False,
        num_threads=1,  # with more, no two runs give the same model
        random_seed=seed,
    )
    options.mapper.abs_pose_min_num_inliers = MIN_MATCHES  # a close-up has few matches, but verified ones
    meter, found = Meter(listener, "mapping", sum(map(len, graph.groups()))), {}
    if meter.total:
        pycolmap.set_random_seed(seed)
        found = pycolmap.incremental_mapping(
            folder / FILES[0],
            graph.settings.photos,
            folder / "raw",
            options,
            initial_image_pair_callback=lambda: meter.advance(2),
            next_image_callback=lambda: meter.advance(1),
        )
    meter.advance(meter.total - meter.done, was_work=False)
    shutil.rmtree(folder / "raw")

    placed, count = set[int](), 0
    for model in sorted(found.values(), key=lambda model: -model.num_reg_images()):
        images = set(model.reg_image_ids())
        if len(images - placed) < min(_MIN_PHOTOS, len(images)):  # a second try at photos already placed
            continue
        placed |= images
        _colour(model, graph)
        target = folder / "sparse" / str(count)
        target.mkdir(parents=True)
        model.write(target)
        model.export_PLY(folder / ply_name(count))
        # COLMAP does not notice a full disk.
        if (folder / ply_name(count)).stat().st_size < 15 * model.num_points3D():
            raise OSError("the disk is full")
        count += 1
    return count


def _colour(model: pycolmap.Reconstruction, graph: Graph) -> None:
    colours = {image_id: graph.entries[image_id - 1].read("colours") for image_id in model.reg_image_ids()}
    for point in model.points3D.values():
        seen = [colours[element.image_id][element.point2D_idx] for element in point.track.elements]
        point.color = np.median(seen, axis=0).astype(np.uint8)
