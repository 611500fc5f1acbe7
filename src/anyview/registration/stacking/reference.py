"""Choosing the frame to which the others are aligned."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from anyview.errors import AnyviewError
from anyview.registration.sampling.working_image import WorkingImage
from anyview.registration.settings import RegistrationSettings
from anyview.registration.sources import Sources


@dataclass(frozen=True)
class ReferenceOptions:
    """The detail that a frame needs to be the default reference. Either count is enough."""

    min_stars: int = 6
    min_keypoints: int = 15


_OPTIONS = ReferenceOptions()


class Reference(NamedTuple):
    """The frame to which the others are aligned."""

    name: str
    image: WorkingImage


def _has_detail(image: WorkingImage) -> bool:
    if len(image.stars) >= _OPTIONS.min_stars:
        return True
    return len(image.features.keypoints.points) >= _OPTIONS.min_keypoints


def _is_wanted(name: str, source: object, wanted: object) -> bool:
    if source is wanted or name in (str(wanted), str(wanted).zfill(6)):
        return True
    return isinstance(source, Path) and source.resolve() == Path(str(wanted)).resolve()


def choose_reference(frames: Sources, wanted: str | int | None, settings: RegistrationSettings) -> Reference:
    """Open the frame of this name or number, or by default the first that has something to match."""
    for name, read in frames:
        if wanted is None:
            with suppress(AnyviewError):
                image = WorkingImage(read(), settings.band, settings.describer)
                if _has_detail(image):
                    return Reference(name, image)
        elif _is_wanted(name, frames.items.get(name), wanted):
            return Reference(name, WorkingImage(read(), settings.band, settings.describer))
    if wanted is None:
        raise AnyviewError("no frame can be read and has detail enough to align the others to")
    raise AnyviewError(
        f"{wanted}: the reference is not among the frames; give a file's name, or a number from 0"
    )
