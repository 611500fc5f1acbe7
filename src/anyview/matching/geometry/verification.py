"""From evidence to the probability that a fit is true.

A fit can be false in two ways: by chance, or between lookalikes. Against each there are a few logistic
models, whose odds add, since any one kind of evidence will do. benchmarks/verification.py fits them.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from anyview.matching.geometry.evidence import Evidence
from anyview.matching.matches import Matches
from anyview.weights import FOLDER

Terms = dict[str, float]
MODEL_FILE = FOLDER / "verification.json"
_SAMPLED = 100


class LogOdds(NamedTuple):
    beyond_chance: float
    beyond_lookalike: float

    @property
    def both(self) -> float:
        return -float(np.logaddexp(-self.beyond_chance, -self.beyond_lookalike))


@cache
def coefficients() -> dict[str, list[Terms]]:
    return json.loads(MODEL_FILE.read_bytes())["coefficients"]


def terms(evidence: Evidence, tried: float, guide: int) -> Terms:
    """`tried` is the keypoints compared in each image, and `guide` the size of any hypothesis followed."""
    agreement, inliers = evidence.agreement, evidence.fit.inliers
    maps = inliers.maps[: max(evidence.exact, 15)]  # the surest, which are the best measured
    longer, shorter = np.linalg.svd(maps, compute_uv=False).T
    usual = np.median(maps, axis=0)
    bending = np.median(np.linalg.norm(maps - usual, axis=(1, 2))) / max(np.linalg.norm(usual), 1e-6)
    outliers = max(0, evidence.seeds - evidence.support)  # thinned apart, so support can be the greater
    counts = {
        "support": evidence.support,
        "outliers": outliers,
        "unguided support": min(guide or evidence.support, evidence.support),
        "confirmed": evidence.confirmed,
        "blocks": evidence.blocks / 8,
        "places": evidence.places,
        "cells alike": agreement.alike,
        "rivals": agreement.rivals,
        "keypoints": tried / 1024,
        "bending": 20 * bending,
        "foreshortening": 10 * np.median(np.log(longer / shorter)),
    }
    shares = {
        "share alike": agreement.alike / (agreement.alike + agreement.unlike + 20),
        "share of rivals": agreement.rivals / (agreement.rivals + evidence.support + 60),
        "share of outliers": outliers / (outliers + evidence.support + 3),
        "likeness": max(0.0, evidence.likeness - 0.85) / 0.15,
        "disorder": _disorder(inliers),
        "guided": float(guide > 0),
    }
    return {"constant": 1.0, **{name: float(np.log1p(count)) for name, count in counts.items()}, **shares}


def _disorder(inliers: Matches) -> float:
    """From 0 to 1: how badly each inlier's map predicts those further off. Shared words lie anywhere."""
    some = inliers[:: len(inliers) // _SAMPLED + 1]
    steps0, steps1 = (points[None] - points[:, None] for points in (some.points0, some.points1))
    residuals, lengths = (np.linalg.norm(steps, axis=2) for steps in (steps0 @ some.maps.mT - steps1, steps1))
    nearer = np.linalg.norm(steps0, axis=2).argsort(1)[:, 1 : len(some) // 4 + 2]
    return float(np.take_along_axis(np.minimum(residuals / (lengths + 4), 1), nearer, 1).mean())


def in_context(own: Terms, all_fits: Sequence[Terms]) -> Terms:
    """With what the pair's other fits show: lookalikes that have given themselves away once stay suspect."""
    return own | {
        "most rivals": max(fit["rivals"] for fit in all_fits),
        "greatest share of rivals": max(fit["share of rivals"] for fit in all_fits),
        "first look": float(max(fit["keypoints"] for fit in all_fits) < np.log1p(1.01)),
        "usual bending": float(np.median([fit["bending"] for fit in all_fits])),
        "outliers that look the same": own["likeness"] * own["share of outliers"],
    }


def log_odds(values: Terms) -> LogOdds:
    def summed(models: list[Terms]) -> float:
        return float(
            np.logaddexp.reduce([sum(w * values[term] for term, w in one.items()) for one in models])
        )

    return LogOdds(*(summed(coefficients()[name]) for name in LogOdds._fields))
