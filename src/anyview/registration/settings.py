"""The arguments that `align`, `stack` and `mosaic` share."""

from dataclasses import dataclass

from anyview.devices import Device
from anyview.matching.matcher import checked_effort, checked_seed
from anyview.matching.network.describer import Describer, ModelSource, get_describer
from anyview.matching.options import Effort, MatchOptions


@dataclass(frozen=True)
class RegistrationSettings:
    """How the images of one job are matched."""

    band: int | None  # from 1; None for the bands' grey
    describer: Describer
    match_options: MatchOptions
    seed: int

    @classmethod
    def checked(
        cls,
        band: int | None,
        effort: Effort,
        model: ModelSource | None,
        device: Device | None,
        seed: int,
    ) -> "RegistrationSettings":
        """Check a user's arguments, and load the descriptor."""
        match_options, seed = checked_effort(effort), checked_seed(seed)
        return cls(band, get_describer(model, device), match_options, seed)
