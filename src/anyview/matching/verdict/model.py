"""From evidence to the probability that a fit is true. `benchmarks/verification.py` fits the one model.

A fit can be false in seven ways, and the odds of those add. Against each of the first six stand a few
logistic units, whose odds add too, since any one kind of evidence will do. The last is that a rival is true.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np

from anyview.matching.verdict.candidates import Candidate
from anyview.matching.verdict.rivalry import cases_of
from anyview.matching.verdict.terms import Terms
from anyview.weights import FOLDER

Doubt = Literal["chance", "lookalike", "twin", "deformation", "badge", "watermark", "rival"]
LogOdds = dict[Doubt, float]  # that a fit is not false in each way
MODEL_FILE = FOLDER / "verification.json"
_OWN_DOUBTS: tuple[Doubt, ...] = "chance", "lookalike", "twin", "deformation", "badge", "watermark"


@cache
def coefficients() -> dict[str, list[Terms]]:
    return json.loads(MODEL_FILE.read_bytes())["coefficients"]


def _log_odds(name: str, terms: Terms) -> float:
    values = terms | {"constant": 1.0}
    units = [sum(weight * values[term] for term, weight in unit.items()) for unit in coefficients()[name]]
    return float(np.logaddexp.reduce(units))


def weigh(candidates: Sequence[Candidate]) -> list[LogOdds]:
    """A rival threatens a fit by its own merit, and by how many of the fit's probes it disputes and wins."""
    cases = cases_of(candidates)
    merits = [_log_odds("merit", case.terms) for case in cases]
    weighed = []
    for case, merit in zip(cases, merits, strict=True):
        threats = [
            merits[rival] - merit + _log_odds("contest", terms) for rival, terms in case.rivals.items()
        ]
        odds: LogOdds = {doubt: _log_odds(doubt, case.terms) for doubt in _OWN_DOUBTS}
        odds["rival"] = -max(threats, default=-np.inf)
        weighed.append(odds)
    return weighed


def overall(odds: LogOdds) -> float:
    """The log odds that a fit is true."""
    return -float(np.logaddexp.reduce([-value for value in odds.values()]))
