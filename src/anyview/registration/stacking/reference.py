"""Choosing the frame to which the others are aligned."""

from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from anyview.errors import AnyviewError
from anyview.matching.extraction import Features
from anyview.media.image_sets import ImageSet
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.settings import RegistrationSettings

_MIN_KEYPOINTS = 15  # for a frame to be the default reference
_MIN_STARS = 6  # likewise; either is enough


class Reference(NamedTuple):
    """The image to which the frames are aligned."""

    name: str | None  # None for a template that is not among them
    image: WorkingImage


def _has_detail(image: WorkingImage) -> bool:
    return len(image.stars) >= _MIN_STARS or len(image.features.keypoints.points) >= _MIN_KEYPOINTS


def _wanted_name(frames: ImageSet, wanted: str | int | Path) -> str:
    """A name comes before a number, unless the caller passed a number."""
    if not isinstance(wanted, Integral):
        if str(wanted) in frames.names:
            return str(wanted)
        for frame in [] if frames.file else frames:
            if frame.path is not None and frame.path.resolve() == Path(str(wanted)).resolve():
                return frame.name
    if str(wanted).isdecimal() and int(str(wanted)) < len(frames):
        return frames.names[int(str(wanted))]
    raise AnyviewError(
        f"{wanted}: the reference is not among the frames; "
        f"give a file's name, or a number from 0 to {len(frames) - 1}"
    )


def choose_reference(
    frames: ImageSet, wanted: str | int | Features | None, settings: RegistrationSettings
) -> Reference:
    """Open the frame of this name or number, or by default the first that has something to match."""
    if isinstance(wanted, Features):
        return Reference(None, WorkingImage.from_features(wanted, settings.describer))
    if wanted is not None:
        name = _wanted_name(frames, wanted)
        image = settings.working_image(next(frame for frame in frames if frame.name == name).open())
        _ = image.overview  # so that a damaged reference is refused now, and no other frame is blamed
        return Reference(name, image)
    errors = []
    for frame in frames:
        try:
            if _has_detail(image := settings.working_image(frame.open())):
                return Reference(frame.name, image)
        except AnyviewError as error:
            errors.append(error)
    if len(errors) == len(frames):
        raise errors[0]
    raise AnyviewError("no frame has detail enough to be the reference; name one by --reference to try it")
