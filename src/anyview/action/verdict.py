"""What a model says of one clip."""

from typing import NamedTuple

import numpy as np


class Verdict(NamedTuple):
    probabilities: np.ndarray  # (classes,)
    is_taught: bool
    is_blank: bool = False  # there was no pose to classify, so the probabilities are even
