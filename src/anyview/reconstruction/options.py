"""What users choose about a reconstruction, and every number that steers it. Pixels are working ones."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LinkOptions:
    strongest: int = 6  # links of each photo that the mapper sees; repeated windows give weaker ones
    matches: int = 400  # of each, those of the strongest keypoints: enough for a pose, and quick to adjust
    still: float = 1.0  # pixels; a match that moved less shows the background, or a fixed overlay
    no_parallax: float = 0.7  # median pixels that a rotation alone leaves, as keypoints' noise does
    judged: int = 30  # links, spread over a group, that are tested for that
    most: float = 0.8  # of them, for the group to have no baseline


@dataclass(frozen=True)
class TrackOptions:
    partners: int = 12  # photos in which a reference's patches are sought, besides those that matched them
    seeds: int = 200  # unmatched keypoints of each photo, whose patches are sought too
    seed_gap: tuple[float, float] = (4.0, 20.0)  # pixels from one to the nearest point, which lends its depth
    plane_points: int = 12  # nearest points, that give a patch its slant
    min_facing: float = 0.2  # cosine between a patch's normal and a ray to it
    max_zoom: float = 3.0  # between a patch and a view that did not match it
    min_correlation: float = 0.8  # of a patch where no match vouches for it
    matched_correlation: float = 0.7  # where one does
    max_move: float = 3.0  # pixels from where the model puts it
    same_point: float = 1.5  # pixels; two tracks that meet so closely in a photo are one
    min_confirmed: float = 0.3  # of a photo's matches; with fewer (night, blur) it keeps them as detected


@dataclass(frozen=True)
class BundleOptions:
    loss_scale: float = 0.3  # pixels, of the robust loss on aligned patches
    max_error: tuple[float, float] = (1.0, 5.0)  # pixels, or times the photo's median if that is more
    min_angle: float = 1.5  # degrees between a point's rays, as COLMAP asks
    iterations: int = 30
    tolerance: float = 1e-4  # of the cost; a smaller gain ends the adjustment


@dataclass(frozen=True)
class LensOptions:
    plausible_35mm: tuple[float, float] = (7.0, 3000.0)  # a hint outside these is a placeholder
    same_focal: float = 0.04  # log ratio within which photos of one size may share a camera
    sharing_cost: float = 1.2  # times the error; more, and they were different cameras
    centre_photos: int = 6  # that share a camera, for its principal point to be tried
    centre_gain: float = 0.98  # times the error, at most, for that to be kept
    centre_reach: float = 0.03  # of the longer side; further, and the scene did not determine it
    misfit: float = 1.8  # times the model's median error: such a photo is tried with a camera of its own
    doubtful: float = 0.3  # median pixels past which a small group is tried with other lenses
    doubtful_angle: float = 0.0004  # radians, likewise: a long lens turns ripples and leaves into more pixels
    small_group: int = 40  # photos
    bent: float = 0.15  # share by which distortion moves a corner; past it, a fisheye is tried
    placed: float = 0.8  # of a group; with fewer, other lenses are tried
    better: float = 0.8  # times the error, for another lens to win
    false: float = 0.0012  # median radians: a model that fits no better is refused


@dataclass(frozen=True)
class PlacementOptions:
    strong: int = 150  # points; a photo with more is not questioned
    fewest: int = 15
    agreeing: float = 0.5  # of its matches with placed photos must fit their poses
    epipolar: float = 3.0  # pixels
    best_links: int = 3  # of each photo, by which a whole model is checked
    broken: float = 0.05  # of those; a model that contradicts more is folded, and refused
    far: float = 4.0  # times as far from its points as the other photos that see them
    loose: float = 0.15  # of that distance: the standard deviation of its position


@dataclass(frozen=True)
class MappingOptions:
    camera_model: str | None = None  # one of COLMAP's names
    intrinsics: Any = None  # a pycolmap.Camera, which is then not refined
    single_camera: bool = False
    reproducible: bool = False  # on one thread; with more, no two runs give the same model
    links: LinkOptions = LinkOptions()
    tracks: TrackOptions = TrackOptions()
    bundle: BundleOptions = BundleOptions()
    lenses: LensOptions = LensOptions()
    placements: PlacementOptions = PlacementOptions()

    @property
    def threads(self) -> int:
        return 1 if self.reproducible else -1
