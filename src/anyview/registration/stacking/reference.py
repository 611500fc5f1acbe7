"""Choosing the frame to which the others are aligned."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from anyview.errors import AnyviewError
from anyview.media.image_sets import ImageSet, Member
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.settings import RegistrationSettings


@dataclass(frozen=True)
class ReferenceOptions:
    """The detail that a frame needs to be the default reference. Either count is enough."""

    min_stars: int = 6
    min_keypoints: int = 15


_OPTIONS = ReferenceOptions()
_NUMBER_DIGITS = 6  # in the name of a page or a video frame


class Reference(NamedTuple):
    """The frame to which the others are aligned."""

    name: str
    image: WorkingImage


def _has_detail(image: WorkingImage) -> bool:
    if len(image.stars) >= _OPTIONS.min_stars:
        return True
    return len(image.features.keypoints.points) >= _OPTIONS.min_keypoints


def _is_wanted(frame: Member, wanted: str | int) -> bool:
    if frame.name in (str(wanted), str(wanted).zfill(_NUMBER_DIGITS)):
        return True
    return frame.path is not None and frame.path.resolve() == Path(str(wanted)).resolve()


def choose_reference(frames: ImageSet, wanted: str | int | None, settings: RegistrationSettings) -> Reference:
    """Open the frame of this name or number, or by default the first that has something to match."""
    for frame in frames:
        if wanted is None:
            with suppress(AnyviewError):
                image = WorkingImage(frame.open(), settings.band, settings.describer)
                if _has_detail(image):
                    return Reference(frame.name, image)
        elif _is_wanted(frame, wanted):
            image = WorkingImage(frame.open(), settings.band, settings.describer)
            _ = image.overview  # so that a damaged reference is refused now, and no other frame is blamed
            return Reference(frame.name, image)
    if wanted is None:
        raise AnyviewError("no frame can be read and has detail enough to align the others to")
    raise AnyviewError(
        f"{wanted}: the reference is not among the frames; give a file's name, or a number from 0"
    )
