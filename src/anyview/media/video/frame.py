"""One frame of any video source."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Frame(NamedTuple):
    """A frame stays on screen from the end of the one before until its own `end`."""

    end: float  # seconds from the start
    read: Callable[[], np.ndarray]  # the costly part, so done only for frames that are sampled
