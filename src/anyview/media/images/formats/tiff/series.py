"""A series: the planes of a TIFF that belong together, with the axes that its metadata gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anyview.media.images.formats.tiff.planes import StoredPlane
from anyview.media.images.metadata import (
    BAND_AXES,
    Axis,
    Metadata,
    Quantity,
    positive_number,
    stated_pixel_size,
    unit_symbol,
)

# tifffile's letters. Samples, wavelengths and lifetimes show one scene at one time, as channels do.
_AXES: dict[str, Axis] = {"T": "time", "Z": "z", "R": "position", "M": "position"}
_CHANNEL_LETTERS = "CSEH"
LETTERS: dict[Axis, str] = {"position": "R", "page": "Q", "time": "T", "z": "Z", "channel": "C"}


@dataclass(frozen=True, kw_only=True)
class Series:
    planes: Sequence[StoredPlane]  # in the order of `shape`, the last axis changing fastest
    letters: str = ""  # tifffile's, one for each axis
    shape: tuple[int, ...] = ()
    metadata: Metadata = field(default_factory=Metadata)  # with a channel name for each plane's channel
    levels: Sequence[Sequence[StoredPlane]] = ()  # a pyramid that is stored as further pages
    name: str = ""
    lacks_channels: bool = False  # which other files hold

    @property
    def axes(self) -> list[Axis]:
        """The name of each axis. Of several that have none, the first is "page" and the rest are channels."""
        axes: list[Axis] = []
        for letter, length in zip(self.letters, self.shape, strict=True):
            is_channel = letter in _CHANNEL_LETTERS or "page" in axes or length == 1
            axes.append(_AXES.get(letter, "channel" if is_channel else "page"))
        return axes

    @property
    def axis_order(self) -> tuple[Axis, ...]:
        longer = (axis for axis, length in zip(self.axes, self.shape, strict=True) if length > 1)
        return tuple(dict.fromkeys(longer))

    def plane_numbers(self) -> np.ndarray:
        """The indices into `planes`, with one dimension for each of BAND_AXES."""
        axes = self.axes
        groups = [[index for index, own in enumerate(axes) if own == axis] for axis in BAND_AXES]
        numbers = (
            np.arange(len(self.planes)).reshape(self.shape).transpose([i for one in groups for i in one])
        )
        return numbers.reshape([np.prod([self.shape[i] for i in one], dtype=int) for one in groups])


def quantity(value: Any, unit: object) -> Quantity | None:
    number = positive_number(value)
    return None if number is None else Quantity(number, unit_symbol(unit))


def calibration(fields: Mapping[str, Any]) -> Metadata:
    """From the attributes of OME's Pixels element, which tifffile's own JSON descriptions borrow."""
    width, x_unit = fields.get("PhysicalSizeX"), fields.get("PhysicalSizeXUnit", "µm")
    height, y_unit = width, x_unit
    if "PhysicalSizeY" in fields:
        height, y_unit = fields["PhysicalSizeY"], fields.get("PhysicalSizeYUnit", "µm")
    return Metadata(
        pixel_size=stated_pixel_size(width, height, x_unit, y_unit),
        z_spacing=quantity(fields.get("PhysicalSizeZ"), fields.get("PhysicalSizeZUnit", "µm")),
        time_interval=quantity(fields.get("TimeIncrement"), fields.get("TimeIncrementUnit", "s")),
    )


def calibration_fields(metadata: Metadata) -> dict[str, Any]:
    """The inverse of `calibration`."""
    stated = {"PhysicalSizeZ": metadata.z_spacing, "TimeIncrement": metadata.time_interval}
    if size := metadata.pixel_size:
        stated |= {"PhysicalSizeX": Quantity(size.x, size.unit), "PhysicalSizeY": Quantity(size.y, size.unit)}
    fields: dict[str, Any] = {}
    for name, amount in stated.items():
        if amount is not None:
            fields |= {name: float(amount.value), f"{name}Unit": amount.unit}
    return fields
