"""Each frame's alignment to the reference itself, so that errors do not add up."""

import numpy as np

from anyview.matching.matcher import checked_effort
from anyview.matching.options import Effort
from anyview.registration.alignment import Alignment
from anyview.registration.correspondences import correspondences
from anyview.registration.pair import align_subjects, fit_alignment
from anyview.registration.subject import Subject


class FrameAligner:
    def __init__(self, reference: Subject, transform: str, effort: Effort, seed: int) -> None:
        self.reference, self.transform, self.effort, self.seed = reference, transform, effort, seed
        self.last: tuple[Subject, Alignment] | None = None
        self.key: tuple[Subject, Alignment] | None = None

    def align(self, frame: Subject) -> tuple[Alignment, bool]:
        """And whether it went by way of another frame, as it must once the scene has changed too far."""
        found = align_subjects(frame, self.reference, self.transform, self.effort, self.seed)
        is_direct = found.verified
        # The same key frame for as long as it serves, since each change of it adds an error.
        for step in () if is_direct else (self.key, self.last):
            if step is not None and (through := self._through(frame, *step)).verified:
                found, self.key = through, step
                break
        if found.verified:
            self.last = frame, found
        return found, not is_direct

    def _through(self, frame: Subject, key: Subject, to_reference: Alignment) -> Alignment:
        found = correspondences(frame, key, checked_effort(self.effort), self.seed)
        if isinstance(found, str):
            return Alignment(verified=False)
        target = to_reference.map(found.target)
        if not np.isfinite(target).all():
            return Alignment(verified=False)
        found = found._replace(target=target, mirrored=found.mirrored != to_reference.mirrored)
        return fit_alignment(frame, self.reference, found, self.transform)
