"""Opening the largest model of a run folder, with the pixels of its images."""

import logging
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pycolmap

from anyview.errors import AnyviewError
from anyview.media.images import open_image
from anyview.output import Output, content_hash, digest
from anyview.progress import Listener, Meter, metered
from anyview.reconstruction.earlier import map_frame
from anyview.reconstruction.georeference.earth import LocalFrame
from anyview.reconstruction.record import CACHE, Record, read_run, read_sparse_model
from anyview.reconstruction.sparse import SparseModel
from anyview.reconstruction.stereo.photos import CachedPhoto, Photo, PhotoFile, write_small_photo
from anyview.reconstruction.stereo.views import View
from anyview.viewgraph.executors import Executor
from anyview.viewgraph.images import ImageFile, find_mask
from anyview.viewgraph.store.feature_files import FeatureFile

_logger = logging.getLogger(__name__)
STEREO_CACHE = f"{CACHE}/stereo"


@dataclass(frozen=True)
class Scene:
    """The model in sparse/0.

    Attributes:
        record: The run's reconstruction.json.
        model: The model.
        views: Each of its images, by its index in the model.
        frame: Its east-north-up frame, or None if it is not on the map.
        max_size: The longer side of the images' shrunk copies.
    """

    record: Record
    model: SparseModel
    views: dict[int, View]
    frame: LocalFrame | None
    max_size: int

    def fingerprint(self) -> str:
        """Return a hash of the cameras, the points and the place on the map."""
        cameras = [content_hash(view.camera.params) for view in self.views.values()]
        summary = self.record.models[0]
        numbers = self.model.xyz, self.model.centres()
        return digest(cameras, *map(content_hash, numbers), summary.crs, summary.origin)

    def photo_paths(self) -> list[Path]:
        """List the user's files that the images are read from."""
        return [view.photo.file.path for view in self.views.values() if isinstance(view.photo, PhotoFile)]


def open_scene(
    run: Path, out: Output, photos: Path | None, max_size: int, listener: Listener | None
) -> Scene:
    """Read sparse/0, and find each image: among the user's photos if it is unchanged, and else in the cache.

    Args:
        run: The folder of results.
        out: Its transaction.
        photos: The folder of photos, if it is no longer where the record says.
        max_size: The longer side of the images' shrunk copies.
        listener: Is told of each image that is found.

    Raises:
        AnyviewError: The model is missing or damaged, or an image is in neither place.
    """
    record = read_run(run)
    stored = read_sparse_model(run / "sparse" / "0")
    model = SparseModel.from_colmap(stored)
    if len(model.poses) < 2 or not len(model.xyz):
        raise AnyviewError(f"{run / 'sparse' / '0'}: COLMAP's model there holds no photos or no points")
    if photos is not None and not photos.is_dir():
        raise AnyviewError(f"{photos}: is not a folder")
    folders = [photos.resolve()] if photos else [(run / place).resolve() for place in record.image_folders]
    masks = next(filter(Path.is_dir, ((run / place).resolve() for place in record.mask_folders)), None)
    cache, views = out.cache(STEREO_CACHE), {}
    for image in metered(model.poses, listener, "checking"):
        name, camera = stored.image(image + 1).name, model.cameras[image]
        photo = _find_file(record, name, camera, folders, masks) or _find_cached(run, record, name)
        small_photo = cache / f"photo-{digest(photo.fingerprint, max_size)}.npz"
        rotation = model.poses[image].rotation.matrix()
        views[image] = View(name, camera, rotation, model.centre(image), photo, small_photo)
    lost = [view.name for view in views.values() if isinstance(view.photo, CachedPhoto)]
    if photos is not None and len(lost) == len(views):
        raise AnyviewError(f"{photos}: holds none of the model's photos unchanged, such as {lost[0]}")
    if lost:
        _logger.warning(
            "%d photos, such as %s, have moved or changed, so the cache's smaller copies are used; "
            "name their folder with --photos for full detail",
            len(lost),
            lost[0],
        )
    return Scene(record, model, views, map_frame(record.models[0]), max_size)


def _find_file(
    record: Record, name: str, camera: pycolmap.Camera, folders: Sequence[Path], masks: Path | None
) -> Photo | None:
    for folder in folders:
        file = ImageFile(name, folder / name, masks and find_mask(masks, name))
        if not file.path.is_file():
            continue
        fingerprint = file.fingerprint()  # which the file keeps, so that no worker hashes it again
        if record.basis is None:  # The first releases stored no hashes.
            if sorted(open_image(file.path).size) == sorted((camera.width, camera.height)):
                return PhotoFile(file)
        elif record.basis.images.get(name) == fingerprint:
            return PhotoFile(file)
    return None


def _find_cached(run: Path, record: Record, name: str) -> Photo:
    key = record.photos.get(name, "")
    try:
        return CachedPhoto(FeatureFile.open(run.resolve() / CACHE, key if key.isalnum() else "").record(name))
    except AnyviewError as error:
        raise AnyviewError(
            f"{name}: has moved or changed since the model was made, and the cache in {run} lacks it too; "
            "name the photos' folder with --photos"
        ) from error


def is_cached(path: Path) -> bool:
    """Test whether a file of the cache is there and passes its checksums. If not, it is made again."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, EOFError, zipfile.BadZipFile):
        return False


def shrink_photos(scene: Scene, executor: Executor, listener: Listener | None) -> None:
    """Make the shrunk copies that the cache lacks."""
    missing = [view for view in scene.views.values() if not is_cached(view.small_photo)]
    meter = Meter(listener, "reading", len(scene.views))
    meter.advance(len(scene.views) - len(missing), was_work=False)
    for _ in executor.run(
        write_small_photo, ((view.photo, scene.max_size, view.small_photo) for view in missing)
    ):
        meter.advance(1)
