"""Where to look for people who are not followed yet, and how to tell them from things."""

import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from anyview.action.people.networks import LIMBS, Pose, PoseNetworks
from anyview.action.people.regions import Picture, Region

_SMALLEST_VIEW = 60  # pixels
_DETECTION = 0.45
_PRESENT = 0.3, 0.8  # at a first glance, and once the region fits the person
# The bar is on sharpness, less a cost times the miss in a mirror. People reach about 0.6, and things 0.15.
# Drawn figures and silhouettes lie between.
STRICT, LENIENT, _WOBBLE_COST = 0.44, 0.2, 3.0
_SAME_LIMBS = 0.07  # of a region's side
_CHANGE, _MIN_BLOB = 12, 12  # grey levels, and small pixels


def views(width: int, height: int) -> list[Region]:
    """The whole frame, then ever smaller tiles, the larger ones also on their sides for people who lie."""
    side, found = max(width, height), []
    for share, turns in ((1, (0, 1, -1)), (0.5, (0,)), (0.5, (1, -1)), (0.25, (0,))):
        if share == 1 or share * side >= _SMALLEST_VIEW:
            tile = share * side
            xs, ys = (
                np.linspace(tile / 2, end - tile / 2, int(np.ceil((end - tile) / (0.6 * tile))) + 1)
                if end > tile
                else [end / 2]
                for end in (width, height)
            )
            found += [Region(x, y, 1.1 * tile, n * np.pi / 2) for n, y, x in itertools.product(turns, ys, xs)]
    return found


def moving_regions(change: np.ndarray, zoom: float, known: Sequence[Pose]) -> list[Region]:
    """Round the largest patches of `change`, a small picture, that no followed person explains."""
    moved = (change > _CHANGE).astype(np.uint8)
    for pose in known:
        left, top, right, bottom = (
            zoom * (pose.box + 0.1 * pose.region.side * np.array([-1, -1, 1, 1]))
        ).clip(0)
        moved[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = 0
    blobs = cv2.connectedComponentsWithStats(cv2.morphologyEx(moved, cv2.MORPH_CLOSE, np.ones((9, 9))))[2][1:]
    return [
        Region((x + w / 2) / zoom, (y + h / 2) / zoom, 1.6 * max(w, h, 12) / zoom)
        for x, y, w, h, area in blobs[np.argsort(-blobs[:, 4])[:2]].tolist()
        if area >= _MIN_BLOB
    ]


def limb_gap(one: np.ndarray, other: np.ndarray, judged: np.ndarray | slice = slice(None)) -> float:
    """Pixels between two sets of joints. The network mistakes left for right, which does not count."""
    orders = LIMBS, LIMBS.reshape(-1, 2)[:, ::-1].ravel()
    return min(float(np.linalg.norm(one[order] - other[LIMBS], axis=1)[judged].mean()) for order in orders)


def is_known(pose: Pose, known: Sequence[Pose]) -> bool:
    """Whether it is one of these people again, or a part of one."""
    for other in known:
        low, high = np.maximum(pose.box, other.box)[:2], np.minimum(pose.box, other.box)[2:]
        inside = (high - low).clip(0).prod() / (pose.box[2:] - pose.box[:2]).prod()
        gap = limb_gap(pose.pixels, other.pixels) / other.region.side
        torsos = np.linalg.norm((pose.pixels - other.pixels)[[11, 12]].mean(0)) / other.region.side
        if gap < _SAME_LIMBS or (inside > 0.5 and torsos < _SAME_LIMBS):
            return True
    return False


def is_person(networks: PoseNetworks, picture: Picture, pose: Pose, bar: float) -> bool:
    """Limbs that are imagined in a chair are vague, and lie elsewhere when it is mirrored and tilted."""
    bar = min(bar, LENIENT) if picture.is_thumbnail else bar
    if pose.presence < _PRESENT[1] or pose.sharpness < bar:
        return False
    x, y, side, angle, _ = pose.region
    again = networks.pose(picture, Region(x, y, 1.1 * side, angle + 0.2, True))
    wobble = limb_gap(again.pixels, pose.pixels, pose.judged) / side
    return again.presence > _PRESENT[1] and pose.sharpness - _WOBBLE_COST * wobble > bar


def proposals(
    networks: PoseNetworks, picture: Picture, view: Region, known: Sequence[Pose]
) -> Iterator[Region]:
    for region, _ in networks.detect(picture, view, _DETECTION)[:4]:
        if all(region.gap(pose.region) > 0.12 for pose in known):
            yield region


def newcomer(
    networks: PoseNetworks, picture: Picture, region: Region, known: Sequence[Pose], bar: float
) -> Pose | None:
    """The person in about this region, if there is one and they are new."""
    pose = networks.pose(picture, region)
    for _ in range(2):
        if pose.presence < _PRESENT[0] or is_known(pose, known) or pose.region.side < 8:
            return None
        pose, before = networks.pose(picture, pose.region), pose
        if pose.sharpness > STRICT + 0.1 or pose.sharpness < before.sharpness:
            break
    return pose if not is_known(pose, known) and is_person(networks, picture, pose, bar) else None
