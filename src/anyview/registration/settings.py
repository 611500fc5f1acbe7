"""The arguments that `align`, `stack` and `mosaic` share."""

from collections.abc import Sequence
from dataclasses import dataclass

from anyview.devices import Device
from anyview.matching.matcher import checked_effort, checked_seed, describer_for
from anyview.matching.network.describer import Describer, ModelSource
from anyview.matching.options import Effort, MatchOptions
from anyview.media.images import Image, ImageSource
from anyview.media.images.masks import Mask, read_mask
from anyview.registration.sampling.working_image import WorkingImage


@dataclass(frozen=True)
class RegistrationSettings:
    """How the images of one job are matched."""

    band: int | None  # from 1; None for the bands' grey
    describer: Describer
    match_options: MatchOptions
    seed: int
    mask: Mask | None = None  # of every image

    @classmethod
    def checked(
        cls,
        band: int | None,
        effort: Effort,
        model: ModelSource | None,
        device: Device | None,
        seed: int,
        mask: ImageSource | None = None,
        given: Sequence[object] = (),
    ) -> "RegistrationSettings":
        """Check a user's arguments, and load the descriptor: by default that of any `Features` `given`."""
        match_options, seed = checked_effort(effort), checked_seed(seed)
        return cls(
            band,
            describer_for(given, model, device),
            match_options,
            seed,
            None if mask is None else read_mask(mask, "mask"),
        )

    def working_image(self, image: Image) -> WorkingImage:
        return WorkingImage(image, self.band, self.describer, self.mask)
