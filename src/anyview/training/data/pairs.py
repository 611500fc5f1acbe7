"""Batches of patch pairs: keypoints that the detector found again in a second view."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.utils.data import Dataset

from anyview.errors import AnyviewError
from anyview.matching.features.detect import detect
from anyview.matching.features.values import Keypoints
from anyview.matching.options import FeatureOptions
from anyview.media.images import GreyImage, read_preview
from anyview.nn.sampling.logpolar import ANGLES, log_polar_patches
from anyview.nn.sampling.pyramid import Pyramid
from anyview.training.data.views import TrainingView, view_pair

PHOTO_SIDE = 800
_KEYPOINTS = 1500
_MAX_LOG_SCALE_ERROR = 0.45
_SCALE_JITTER = 0.08
_MAX_BARREN_VIEWS = 200
BANK_VIEWS = 256  # the latest pairs of views, from which a batch is drawn
_FIRST_VIEWS = 8  # in the bank at step 0
_PAIRS_A_VIEW = 448
_FEWEST_VIEWS = 4  # in a batch


class PatchPairs(NamedTuple):
    patches0: Tensor  # (N, 1, rings, angles)
    patches1: Tensor
    rotation: Tensor  # (N,) radians, anticlockwise from patch 0 to patch 1
    log_zoom: Tensor  # (N,) what the keypoints' scales leave unexplained
    place: Tensor  # (N, 3) x, y and scale in view 0
    photo: Tensor  # (N,) index


class PairBatches(Dataset[PatchPairs]):
    """Batch `step` depends only on the seed and the step, so a resumed run sees the same data.

    Rendering and detecting cost as much as training, so each step adds one pair of views to a bank of
    the latest, and draws on several of those, rotated and mirrored anew.
    """

    def __init__(self, photos: Sequence[Path], batch_size: int, seed: int) -> None:
        self.photos, self.batch_size, self.seed = tuple(photos), batch_size, seed

    def __getitem__(self, step: int) -> PatchPairs:
        rng = np.random.default_rng([self.seed, step])
        parts, missing = [], self.batch_size
        banked = rng.permutation(range(max(0, step - BANK_VIEWS), step + _FIRST_VIEWS)).tolist()
        for number in chain(banked, count(step + _FIRST_VIEWS)):
            pairs = _banked_pairs(self.photos, self.seed, number)
            # Many from one photo: its repeated structure makes the hardest negatives.
            chosen = rng.permutation(len(pairs.rotation))[
                : min(missing, -(-self.batch_size // _FEWEST_VIEWS))
            ]
            parts.append(_varied(PatchPairs(*(column[chosen] for column in pairs)), rng))
            if not (missing := missing - len(chosen)):
                break
        return PatchPairs(*(torch.cat(column) for column in zip(*parts, strict=True)))


@lru_cache(maxsize=BANK_VIEWS + 64)  # about 0.3 GB
def _banked_pairs(photos: tuple[Path, ...], seed: int, number: int) -> PatchPairs:
    rng = np.random.default_rng([seed, number, 1])
    for _ in range(_MAX_BARREN_VIEWS):
        index = int(rng.integers(len(photos)))
        pairs = patch_pairs(*view_pair(cached_photo(photos[index]), rng), _PAIRS_A_VIEW, index, rng)
        if pairs is not None:
            return pairs
    raise AnyviewError(f"{photos[0].parent}: the photos have too little detail to train on")


def _varied(pairs: PatchPairs, rng: np.random.Generator) -> PatchPairs:
    """On a log-polar patch, a rotation is a shift of the angles and a mirror reverses them."""
    (shift0, shift1), sign = rng.integers(ANGLES, size=2).tolist(), int(rng.choice([-1, 1]))
    angles = torch.arange(ANGLES)
    return pairs._replace(
        patches0=pairs.patches0[..., sign * (angles - shift0) % ANGLES],
        patches1=pairs.patches1[..., sign * (angles - shift1) % ANGLES],
        rotation=sign * pairs.rotation + (shift1 - shift0) * 2 * np.pi / ANGLES,
    )


@lru_cache(maxsize=768)  # about 1 GB at most
def cached_photo(path: Path) -> np.ndarray:
    return read_preview(path, PHOTO_SIDE).pixels


def forget_images() -> None:
    """Empty the caches in memory, which know an image only by its path."""
    cached_photo.cache_clear()
    _banked_pairs.cache_clear()


def _in_photo(view: TrainingView, keypoints: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """Each keypoint's place in the photo (N, 2), and the Jacobian from view to photo (N, 2, 2)."""
    x, y = np.rint(keypoints.points).astype(int).T
    source = view.source
    jacobian = np.stack([source[y, x + 1] - source[y, x - 1], source[y + 1, x] - source[y - 1, x]], 2) / 2
    remainder = keypoints.points - np.column_stack([x, y])
    return source[y, x] + np.einsum("nij,nj->ni", jacobian, remainder), jacobian


def patch_pairs(
    view0: TrainingView, view1: TrainingView, limit: int, photo: int, rng: np.random.Generator
) -> PatchPairs | None:
    """Up to `limit` keypoints detected in both views, or None when there is none."""
    images = (GreyImage(view.grey, view.visible, view.grey.shape[::-1]) for view in (view0, view1))
    found0, found1 = (detect(image, _KEYPOINTS, FeatureOptions()) for image in images)
    if min(len(found0.points), len(found1.points)) < 2:
        return None
    (place0, jacobian0), (place1, jacobian1) = _in_photo(view0, found0), _in_photo(view1, found1)
    nearest = KDTree(place0).query(place1)[1]
    back = np.linalg.inv(jacobian0)[nearest]
    local = back @ jacobian1  # from view 1 to view 0
    area = np.linalg.det(local)
    scales0 = found0.scales[nearest]
    log_zoom = -0.5 * np.log(np.maximum(area, 1e-9)) - np.log(found1.scales / scales0)
    residual = np.linalg.norm(np.einsum("nij,nj->ni", back, place1 - place0[nearest]), axis=1)
    same = (residual < 0.6 + 0.55 * scales0) & (np.abs(log_zoom) < _MAX_LOG_SCALE_ERROR)
    same &= (local**2).sum((1, 2)) < 5 * area  # not on the edge of a slab
    candidates = np.flatnonzero(same)
    index1 = rng.permutation(candidates[np.unique(nearest[candidates], return_index=True)[1]])[:limit]
    if not len(index1):
        return None
    index0, local = nearest[index1], local[index1]
    jitter = rng.normal(0, _SCALE_JITTER, len(index1))
    rotation = np.arctan2(local[:, 1, 0] - local[:, 0, 1], local[:, 0, 0] + local[:, 1, 1])
    return PatchPairs(
        _patches(view0, found0.points[index0], found0.scales[index0]),
        _patches(view1, found1.points[index1], found1.scales[index1] * np.exp(jitter)),
        torch.tensor(rotation, dtype=torch.float32),
        torch.tensor(log_zoom[index1] - jitter, dtype=torch.float32),
        torch.tensor(np.column_stack([found0.points[index0], found0.scales[index0]])),
        torch.full((len(index1),), photo),
    )


def _patches(view: TrainingView, points: np.ndarray, scales: np.ndarray) -> Tensor:
    frames = torch.tensor(scales, dtype=torch.float32)[:, None, None] * torch.eye(2)
    return log_polar_patches(Pyramid(torch.from_numpy(view.grey)), torch.from_numpy(points), frames)
