"""The running mean of the aligned frames' details: a far better template than one noisy frame."""

import numpy as np

from anyview.registration.direct.detail import Detail


class MeanTemplate:
    """It lies on the reference's grid, and takes frames that are already warped onto that."""

    def __init__(self, reference: Detail) -> None:
        self._reference = reference
        self._sums, self._counts = reference.values.astype(np.float64), reference.valid.copy()
        self.frame_count = 1

    def add(self, warped: Detail) -> None:
        self._sums += warped.values
        self._counts += warped.valid
        self.frame_count += 1

    def mean(self, without: Detail | None = None) -> Detail:
        """Leave a frame out before aligning it, or its own noise would hold it where it is."""
        sums, counts, frames = self._sums, self._counts, self.frame_count
        if without is not None:
            sums, counts, frames = sums - without.values, counts - without.valid, frames - 1
        signal = self._reference.signal_share
        return self._reference._replace(
            values=(sums / np.maximum(counts, 1)).astype(np.float32),
            valid=(counts > 0).astype(np.float32),
            signal_share=signal / (signal + (1 - signal) / max(frames, 1)),
        )
