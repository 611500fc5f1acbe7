"""What a pair's candidates say of each other: whether they found one fit, or two for one place."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from anyview.matching.verdict.candidates import Candidate
from anyview.matching.verdict.probes import Contest, contest
from anyview.matching.verdict.terms import Terms, explanation_terms, logs

_PRIOR_PROBES = 4  # added to the denominator of a share of probes
_CORROBORATING_SHARE = 0.6  # of the probes that two fits have in common, which they put at one place
_CONTRADICTING_SHARE = 0.3
_MAX_KEYPOINTS_TERM = 4.0  # the model has seen no search with more keypoints


class Case(NamedTuple):
    """All that the model is told about one candidate."""

    terms: Terms
    rivals: dict[int, Terms]  # of its contest with each candidate that puts some of its probes elsewhere


def _contest_terms(result: Contest, probe_count: int) -> Terms:
    agreed, won, lost = result
    disputed = won + lost
    return {
        "share disputed": disputed / (agreed + disputed + _PRIOR_PROBES),
        "extent disputed": float(np.log(disputed / (probe_count + _PRIOR_PROBES))),
        "share lost": (lost - won) / (disputed + _PRIOR_PROBES),
    }


def cases_of(candidates: Sequence[Candidate]) -> list[Case]:
    """Judge each candidate by all that the search has found since, and against the others."""
    contests: list[dict[int, Contest]] = [{} for _ in candidates]
    for first, second in combinations(range(len(candidates)), 2):
        agreed, won, lost = contests[first][second] = contest(
            candidates[first].probes, candidates[second].probes
        )
        contests[second][first] = Contest(agreed, lost, won)
    latest = {candidate.mirrored: candidate for candidate in candidates}
    cases = []
    for candidate, own_contests in zip(candidates, contests, strict=True):
        agreements = [
            (candidates[other], result.agreed / (sum(result) + _PRIOR_PROBES))
            for other, result in own_contests.items()
            if candidates[other].mirrored == candidate.mirrored
        ]
        counts = {
            "corroborated": sum(
                share > _CORROBORATING_SHARE and not other.terms["guided"] for other, share in agreements
            ),
            "contradicted": sum(share < _CONTRADICTING_SHARE for _, share in agreements),
        }
        last = latest[candidate.mirrored]
        terms = candidate.terms | explanation_terms(candidate.found.fit, last.unguided) | logs(counts)
        terms["keypoints"] = min(last.terms["keypoints"], _MAX_KEYPOINTS_TERM)
        probe_count = sum(len(probes.indices) for probes in candidate.probes)
        rivals = {
            other: _contest_terms(one, probe_count)
            for other, one in own_contests.items()
            if one.won + one.lost
        }
        cases.append(Case(terms, rivals))
    return cases
