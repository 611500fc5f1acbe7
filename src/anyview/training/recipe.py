"""What decides a descriptor's training run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int  # pairs of points in a step
    validate_every: int
    seed: int
    architecture: str | None = None  # None: that of `start_from`, else gift-polar
    start_from: str | None = None
    # These are for the dense architectures. None: as `start_from` has it, else as published.
    scales: int | None = None
    rotations: int | None = None
    full_circle: bool | None = None
    extractor_steps: int | None = None  # of `steps`; the rest train the head
