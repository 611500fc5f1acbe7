"""Finding each frame's matches with the reference: by stars, by correlation, or else by keypoints.

The first pass correlates, and builds a mean of the frames. The second takes up those that it was not sure
of: against that mean, then by the matcher, and last by way of an earlier frame.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet, Member
from anyview.progress import Listener, Meter
from anyview.registration.direct.block_matching import BlockMatches, match_blocks
from anyview.registration.direct.correlation import Peak, strongest_peak
from anyview.registration.direct.detail import Detail, correlation, detail_of, downsampled, step_for
from anyview.registration.geometry.transforms import fit_transform, transform_points
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.sets.members import reason_left_out
from anyview.registration.settings import RegistrationSettings
from anyview.registration.sparse.correspondences import (
    Correspondences,
    NotAlignedError,
    find_correspondences,
    match_star_fields,
)
from anyview.registration.stacking.reference import Reference
from anyview.registration.stacking.template import MeanTemplate

_SAMPLES = 270_000  # at which frames are correlated
_MAX_SHIFT = 0.3  # of a frame; the matcher finds larger ones
_SEARCH_SIGMAS = 4  # round each block
_DRIFT_SEARCH_SIGMAS = 8  # round each block of the mean
_MIN_DRIFT_BLOCKS = 5
_MIN_DRIFT_GAIN = 1.01  # of the mean's correlation with the reference; fitting noise gains about 0.1%
_SURE_CORRELATION = 0.65  # with the reference itself, past which a frame needs no second pass
_MIN_SHARE_OF_EXPECTED = 0.5  # of the correlation that the two images' noise would allow
_BORNE_OUT_SHARE = 0.7  # of that, with the reference, for a fit to the mean to need no second opinion
_CLEAR_GAIN_SHARE = 0.1  # of that, by which a second opinion must do better
_MIN_BLOCK_SHARE = 0.7  # of the textured blocks; fewer are left by depth, or by a rotation
_MIN_RIGIDITY = 0.96  # of frames that show one plane
_SIGNIFICANT_SCORE = 6.0  # standard deviations; chance reaches about 5
_SURE_SCORE = 16.0  # against the reference itself; with less, the mean is the better template
_LAST_RESORT_BLOCK_SHARE = 0.3  # for a frame that keypoints cannot place either
_TENTATIVE_SCORE = 4.5  # for a frame to join the mean, which a few wrong ones hardly blur
_NOISY_SIGNAL_SHARE = 0.75  # under it, noise may hide a frame's blocks


class Tracked(NamedTuple):
    """One frame's matches with the reference."""

    matches: Correspondences
    matrix: np.ndarray  # a rough fit to them
    is_noisy: bool = False  # the matches are with the frames' mean, and nothing can refine them
    is_chained: bool = False  # it matched only another frame, and so inherits that one's error


class Tracks(NamedTuple):
    frames: dict[str, Tracked]  # the reference is not among them
    left_out: dict[str, str]


class _Correlated(NamedTuple):
    blocks: BlockMatches
    score: float  # of the peak, in standard deviations
    is_convincing: bool  # the shift explains as much as the noise leaves to explain


class _PlacedMean(NamedTuple):
    matrices: list[np.ndarray]  # the ways in which the mean may lie on the reference
    likeness: float | None  # its correlation with the reference, if the blocks all over it agree


def _is_noisy(detail: Detail) -> bool:
    return detail.sigma > 1 or detail.signal_share < _NOISY_SIGNAL_SHARE


def _correlate(frame: Detail, template: Detail, peak: Peak | None) -> _Correlated | None:
    """Match blocks round a peak of the two details' correlation."""
    if peak is None or peak.score < _TENTATIVE_SCORE:
        return None
    blocks = match_blocks(frame, template, peak.matrix, round(_SEARCH_SIGMAS * template.sigma))
    expected = math.sqrt(frame.signal_share * template.signal_share)
    is_all_there_is = _is_noisy(frame) and blocks.correlation > _MIN_SHARE_OF_EXPECTED * expected
    is_one_plane = blocks.share > _MIN_BLOCK_SHARE and blocks.rigidity > _MIN_RIGIDITY
    is_convincing = peak.score > _SIGNIFICANT_SCORE and (is_one_plane or is_all_there_is)
    if len(blocks.source) < 2:  # the peak itself is then the one match
        centre = transform_points(frame.to_full, (np.array([frame.size]) - 1) / 2)
        blocks = blocks._replace(
            source=centre, target=transform_points(peak.matrix, centre), matrix=peak.matrix
        )
    return _Correlated(blocks, peak.score, is_convincing)


def _from_blocks(blocks: BlockMatches, is_noisy: bool = False) -> Tracked:
    return Tracked(Correspondences(blocks.source, blocks.target, mirrored=False), blocks.matrix, is_noisy)


def _from_matches(matches: Correspondences) -> Tracked:
    kind = "similarity" if matches.are_stars else "homography"
    return Tracked(matches, fit_transform(kind, *matches.planar_points(), matches.mirrored))


def _onwards(tracked: Tracked, matrix: np.ndarray) -> Tracked:
    """The same matches, with their targets taken on by a further transform."""
    target = transform_points(matrix, tracked.matches.target)
    if not np.isfinite(target).all():
        raise NotAlignedError("it lies past the reference's horizon")
    mirrored = tracked.matches.mirrored != bool(np.linalg.det(matrix) < 0)
    matches = tracked.matches._replace(target=target, mirrored=mirrored)
    return tracked._replace(matches=matches, matrix=matrix @ tracked.matrix)


def _wins_a_close_call(tracked: Tracked, on_mean: _Correlated, frame: Detail, mean: Detail) -> bool:
    """Whether a fit made without the mean is to be taken, where the reference does not clearly prefer it."""
    if on_mean.is_convincing:
        return False
    if tracked.is_chained or tracked.matches.on_plane is not None:
        return True
    return correlation(frame.warped(tracked.matrix, mean), mean) >= on_mean.blocks.correlation


class Tracker:
    """Tracks the frames of one stack."""

    def __init__(self, reference: Reference, settings: RegistrationSettings) -> None:
        self._reference, self._settings = reference, settings
        self._step = step_for(reference.image.size, _SAMPLES)
        self._detail = detail_of(downsampled(reference.image.overview, self._step))
        self._template = MeanTemplate(self._detail)
        self._tracks = Tracks({}, {})
        self._unsure: dict[str, np.ndarray | None] = {}  # the matrix by which each joined the mean, if it did
        self._keyframe: Member | None = None

    def track(self, frames: ImageSet, listener: Listener | None) -> Tracks:
        meter = Meter(listener, "matches", len(frames))
        for member in frames:
            if member.name != self._reference.name:
                self._guarded(self._first_pass, member)
            if member.name not in self._unsure:
                meter.advance(1)
        if self._unsure:
            placed, previous = self._place_the_mean(), None
            for member in frames:
                if member.name in self._unsure:
                    self._guarded(partial(self._second_pass, previous=previous, placed=placed), member)
                    meter.advance(1)
                if member.name in self._tracks.frames:
                    previous = member
        self._follow_one_motion()
        return self._tracks

    def _follow_one_motion(self) -> None:
        """Under a night sky, a frame whose stars are hidden can only have been aligned on the ground."""
        frames = self._tracks.frames
        if self._reference.image.sky.has_ground and any(one.matches.are_stars for one in frames.values()):
            for name in [name for name, one in frames.items() if not one.matches.are_stars]:
                self._tracks.left_out[name] = "its stars do not match those of the reference"
                del frames[name]

    def _guarded(self, find: Callable[[Member], Tracked | None], member: Member) -> None:
        try:
            if (tracked := find(member)) is not None:
                self._tracks.frames[member.name] = tracked
        except AnyviewError as error:
            self._tracks.left_out[member.name] = reason_left_out(member, error)

    def _open(self, member: Member) -> WorkingImage:
        return self._settings.working_image(member.open())

    def _detail_of(self, frame: WorkingImage) -> Detail:
        detail = detail_of(downsampled(frame.overview, self._step), self._detail.sigma)
        return detail if detail.step == self._detail.step else detail.warped(np.eye(3), self._detail)

    def _first_pass(self, member: Member) -> Tracked | None:
        frame = self._open(member)
        if (stars := match_star_fields(frame, self._reference.image, self._settings.seed)) is not None:
            return _from_matches(stars)
        detail = self._detail_of(frame)
        peak = strongest_peak(detail, self._detail, _MAX_SHIFT)
        if peak is None or peak.score < _SURE_SCORE:
            peak, found = strongest_peak(detail, self._template.mean(), _MAX_SHIFT), None
        else:
            found = _correlate(detail, self._detail, peak)
        matrix = (
            found.blocks.matrix if found else peak.matrix if peak and peak.score > _TENTATIVE_SCORE else None
        )
        if matrix is not None:
            self._template.add(detail.warped(matrix, self._detail))
        if found and found.is_convincing and found.blocks.correlation > _SURE_CORRELATION:
            return _from_blocks(found.blocks)
        self._unsure[member.name] = matrix
        return None

    def _place_the_mean(self) -> _PlacedMean:
        """Look for the shift, and the rotation or zoom, that the frames' mean has against the reference."""
        matrices = [np.eye(3)]
        if self._template.frame_count < 2:
            return _PlacedMean(matrices, None)
        mean = self._template.mean(without=self._detail)
        if not self._tracks.frames:  # the reference's own noise moved the first frames, and so the mean
            peak = strongest_peak(mean, self._detail, _MAX_SHIFT)
            if peak is not None and peak.score > _TENTATIVE_SCORE:
                matrices = [peak.matrix]
        blocks = match_blocks(mean, self._detail, matrices[0], round(_DRIFT_SEARCH_SIGMAS * mean.sigma))
        likeness = self._likeness(mean, matrices[0])
        if len(blocks.source) >= _MIN_DRIFT_BLOCKS:
            drift = fit_transform("similarity", blocks.source, blocks.target)
            if (better := self._likeness(mean, drift)) > _MIN_DRIFT_GAIN * likeness:
                matrices, likeness = [*matrices, drift], better
        return _PlacedMean(matrices, likeness if blocks.share > _MIN_BLOCK_SHARE else None)

    def _second_pass(self, member: Member, previous: Member | None, placed: _PlacedMean) -> Tracked:
        frame = self._open(member)
        detail, joined_by = self._detail_of(frame), self._unsure[member.name]
        mean = self._template.mean(None if joined_by is None else detail.warped(joined_by, self._detail))
        found = _correlate(detail, mean, strongest_peak(detail, mean, _MAX_SHIFT))
        if found is None or found.score <= _SIGNIFICANT_SCORE:
            return self._without_the_mean(frame, detail, previous)

        likenesses = [self._likeness(detail, matrix @ found.blocks.matrix) for matrix in placed.matrices]
        likeness, onwards = max(likenesses), placed.matrices[np.argmax(likenesses)]
        by_mean = _onwards(_from_blocks(found.blocks, is_noisy=likeness < _SURE_CORRELATION), onwards)
        # Frames may have joined the mean by a shift alone. If they slowly rotate or zoom, the mean follows
        # them away from the reference, and so a fit to it counts only as far as the reference bears it out.
        expected = math.sqrt(detail.signal_share * self._detail.signal_share)
        if placed.likeness is not None:  # this allows for a scene that changes, such as cells that flash
            expected = min(expected, found.blocks.correlation * placed.likeness)
        if found.is_convincing and likeness > _BORNE_OUT_SHARE * expected:
            return by_mean
        try:
            tracked = self._without_the_mean(frame, detail, previous)
        except NotAlignedError:
            is_last_resort = found.score > _SURE_SCORE / 2 and found.blocks.share > _LAST_RESORT_BLOCK_SHARE
            if found.is_convincing or is_last_resort:
                return by_mean
            raise
        is_clearly_better = self._likeness(detail, tracked.matrix) > likeness + _CLEAR_GAIN_SHARE * expected
        return tracked if is_clearly_better or _wins_a_close_call(tracked, found, detail, mean) else by_mean

    def _likeness(self, detail: Detail, matrix: np.ndarray) -> float:
        """The correlation of a frame, so placed, with the reference itself."""
        return correlation(detail.warped(matrix, self._detail), self._detail)

    def _without_the_mean(self, frame: WorkingImage, detail: Detail, previous: Member | None) -> Tracked:
        """Match the reference's keypoints, or else an earlier frame."""
        try:
            return self._by_keypoints(frame, detail, self._reference.image, self._detail)
        except NotAlignedError:
            # The same keyframe is kept for as long as it serves, since each change of it adds an error.
            for keyframe in dict.fromkeys(filter(None, (self._keyframe, previous))):
                with suppress(NotAlignedError):
                    chained = self._chained(frame, detail, keyframe)
                    self._keyframe = keyframe
                    return chained
            raise

    def _by_keypoints(
        self, frame: WorkingImage, detail: Detail, fixed: WorkingImage, fixed_detail: Detail
    ) -> Tracked:
        tracked = _from_matches(
            find_correspondences(frame, fixed, self._settings.match_options, self._settings.seed)
        )
        # Keypoints in noise can agree on a false warp. Under a true one, correlation finds no shift left.
        if _is_noisy(detail) or _is_noisy(fixed_detail):
            warped = detail.warped(tracked.matrix, fixed_detail)
            blocks = match_blocks(warped, fixed_detail, np.eye(3), round(_SEARCH_SIGMAS * detail.sigma))
            expected = math.sqrt(detail.signal_share * fixed_detail.signal_share)
            if (
                abs(correlation(warped, fixed_detail)) < _MIN_SHARE_OF_EXPECTED * expected
                and blocks.share < 0.5
            ):
                raise NotAlignedError("its keypoints fit the reference, but its pixels do not bear that out")
        return tracked

    def _chained(self, frame: WorkingImage, detail: Detail, keyframe: Member) -> Tracked:
        image = self._open(keyframe)
        key_detail = self._detail_of(image)
        found = _correlate(detail, key_detail, strongest_peak(detail, key_detail, _MAX_SHIFT))
        if found and found.is_convincing:
            tracked = _from_blocks(found.blocks)
        else:
            tracked = self._by_keypoints(frame, detail, image, key_detail)
        return _onwards(tracked, self._tracks.frames[keyframe.name].matrix)._replace(is_chained=True)
