"""A new photo's pose in a finished model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap
from scipy.spatial import KDTree

from anyview.devices import full_precision_inference
from anyview.errors import AnyviewError
from anyview.matching.attempts import Attempts
from anyview.matching.features.describer import get_describer
from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.matcher import checked_seed
from anyview.matching.matches import Matches
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS, WORKING_PIXELS
from anyview.matching.refine.subpixel import refine
from anyview.matching.search import search
from anyview.media.images import read_grey
from anyview.reconstruction.ledger import read_ledger
from anyview.reconstruction.locate.resection import estimate_absolute_pose
from anyview.reconstruction.models import colmap_errors
from anyview.reconstruction.pixel_frames import colmap_from_shown, from_colmap
from anyview.reconstruction.result import Location
from anyview.reconstruction.sparse import SparseModel
from anyview.viewgraph.pairs.retrieval import vlad
from anyview.viewgraph.store.features import load_entry, load_photo
from anyview.viewgraph.store.matches import CACHE
from anyview.weights import SHIPPED

_RETRIEVED, _MATCHED, _HARD_TRIES = 20, 4, 2  # photos of the model, at each step
_SCREENED_KEYPOINTS = 1024
_GUIDE_REACH = 0.08  # of the longer side
_CORRELATION = 0.8
_ENOUGH = 60  # aligned patches; with fewer, the matches' own predictions are used too


class Locator:
    def __init__(self, run: Path, device: str | None, seed: int) -> None:
        ledger, self.seed = read_ledger(run), checked_seed(seed)
        if not ledger.get("models"):
            raise AnyviewError(f"{run}: holds no model of this version; run `anyview reconstruct` into it")
        with colmap_errors(run):
            stored = pycolmap.Reconstruction(run / "sparse/0")
        self.model, self.entries = SparseModel.from_colmap(stored), {}
        for photo in self.model.poses:
            key = ledger["photos"].get(name := stored.image(photo + 1).name, "")
            if not (file := run / CACHE / "features" / key[:2] / f"{key}.npz").exists():
                raise AnyviewError(f"{run}: its cache lacks {name}; run `anyview reconstruct` again")
            self.entries[photo] = load_entry(name, file)
        self.describer, self.shipped = get_describer(ledger["model"], device), get_describer(SHIPPED, device)
        self.vlads = np.array([entry.read("vlad") for entry in self.entries.values()])

    @full_precision_inference()
    def locate(self, path: Path) -> Location:
        query = LazyFeatures(read_grey(path, WORKING_PIXELS), self.describer)
        if not (overlapping := self._overlapping(query)):
            return Location(str(path), False)
        found = [self._sightings(*one, query) for one in overlapping]
        points, pixels, scores = map(np.concatenate, zip(*found, strict=True))
        is_aligned = scores > _CORRELATION
        order = np.argsort(-scores, kind="stable")[
            : is_aligned.sum() if is_aligned.sum() >= _ENOUGH else None
        ]
        best = order[np.unique(points[order], return_index=True)[1]]
        (photo, _, inliers), picture = overlapping[0], query.picture
        x, y = inliers.maps.mean(0) @ colmap_from_shown(self.entries[photo])[0, :2]
        lens = self.model.cameras[photo], float(np.arctan2(y, x))
        with colmap_errors(path):
            pose = estimate_absolute_pose(
                picture.full_size(pixels[best]), self.model.xyz[points[best]], picture, *lens, self.seed
            )
        return Location(str(path), False) if pose is None else Location(str(path), True, *pose)

    def _overlapping(self, query: LazyFeatures) -> list[tuple[int, LazyFeatures, Matches]]:
        """A few of the model's photos, with their verified matches to the query."""
        retrieved = query if self.shipped is self.describer else LazyFeatures(query.picture, self.shipped)
        descriptors = retrieved.strongest(2 * _SCREENED_KEYPOINTS).descriptors.cpu().numpy()
        if not len(descriptors):
            return []
        alike = np.array(list(self.entries))[np.argsort(-(self.vlads @ vlad(descriptors)))[:_RETRIEVED]]
        photos = {photo: load_photo(self.entries[photo].file, self.describer) for photo in alike.tolist()}
        fast, full = EFFORTS["fast"], replace(EFFORTS["auto"], tilts=())

        def promise(photo: int) -> int:
            attempts = Attempts((photos[photo], query), fast, self.seed)
            return len(
                attempts.consistent(
                    attempts.match(attempts.strongest((2 * _SCREENED_KEYPOINTS, _SCREENED_KEYPOINTS)))
                )
            )

        ranked, found = sorted(photos, key=promise, reverse=True), list[tuple[int, LazyFeatures, Matches]]()
        for options, tries in (
            (replace(fast, first_keypoints=2 * _SCREENED_KEYPOINTS), _MATCHED),
            (full, _HARD_TRIES),
        ):
            for photo in () if found else ranked[:tries]:
                limits = self.entries[photo].keypoints, DEFAULT_KEYPOINTS
                outcome = search(photos[photo], query, limits, options, self.seed)
                if outcome.fit is not None and not outcome.mirrored:
                    found.append((photo, photos[photo], outcome.fit.inliers))
        return found

    def _sightings(
        self, photo: int, features: LazyFeatures, inliers: Matches, query: LazyFeatures
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The model's points in one photo, where the query shows them, and how well they correlate."""
        seen, picture = self.model.observations[self.model.observations["image"] == photo], features.picture
        points = picture.working_size(from_colmap(seen["xy"], self.entries[photo]))
        gaps, nearest = KDTree(inliers.points0).query(points)
        guides = inliers[nearest]
        guesses = Matches(points, guides.predict(points), guides.maps, np.ones(len(points), np.float32), gaps)
        kept = (gaps < _GUIDE_REACH * max(picture.pixels.shape)) & query.picture.shows(guesses.points1)
        found = refine(guesses[kept], features.view, query.view, EFFORTS["auto"].refine)
        is_aligned = found.scores > _CORRELATION
        pixels = np.where(is_aligned[:, None], found.points1, guesses.points1[kept])
        is_usable = is_aligned | (gaps[kept] < _GUIDE_REACH / 8 * max(picture.pixels.shape))
        return seen["point"][kept][is_usable], pixels[is_usable], found.scores[is_usable]
