"""The verdict on simulated pairs: what it verifies, and how well `confidence` is calibrated.

    python benchmarks/verification.py PHOTOS WORK --fit    # writes the shipped model again
    python benchmarks/verification.py PHOTOS WORK          # checks it, on another seed

WORK keeps the searches, so that a run can be resumed. Empty it after any change to the weights or the search.
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.special import expit
from simulation.searches import Searched, search_lookalikes, search_rounds

from anyview.matching.decision import best_of, is_settled, judge
from anyview.matching.verdict.model import MODEL_FILE, coefficients
from anyview.weights import SHIPPED

FIT_SEED, FIT_ROUNDS = 4, 40
LATER_ROUNDS = 10  # of those, for the doubts that are fitted afterwards
CHECK_SEED, CHECK_ROUNDS = 9, 4
BINS = 0, 0.02, 0.1, 0.5, 0.9, 0.99, 1.001
WRONG_SHARE = 0.25  # of a fit's inliers are right, or fewer


def verdict(pair: Searched) -> tuple[float, bool]:
    """The confidence where `match` would have stopped, and whether that fit is right."""
    stop = next((stop for stop in pair.stops if is_settled(pair.candidates[:stop])), None)
    if (best := best_of(judge(pair.candidates[:stop]))) is None:
        return 0.0, False
    share = next(
        share for one, share in zip(pair.candidates, pair.shares_right, strict=True) if one is best.candidate
    )
    return float(expit(best.log_odds)), share > WRONG_SHARE


def report(pairs: list[Searched]) -> None:
    confidences, is_right = np.array([*map(verdict, pairs)]).T
    kinds, is_verified = np.array([pair.kind for pair in pairs]), confidences >= 0.9
    print("| Kind | Pairs | Verified and right | Verified and wrong |\n|---|---|---|---|")
    for kind in dict.fromkeys(kinds):
        verified = is_right[(kinds == kind) & is_verified]
        right = int(verified.sum())
        print(f"| {kind} | {(kinds == kind).sum()} | {right} | {len(verified) - right} |")
    print("\n| Confidence | Pairs | Mean confidence | Best fit right |\n|---|---|---|---|")
    for low, high in pairwise(BINS):
        if (within := (low <= confidences) & (confidences < high)).any():
            means = f"{confidences[within].mean():.3f} | {is_right[within].mean():.3f}"
            print(f"| {low} to {high:.2g} | {within.sum()} | {means} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default=SHIPPED)
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    seed, rounds = (FIT_SEED, FIT_ROUNDS) if args.fit else (CHECK_SEED, CHECK_ROUNDS)
    photos = sorted(args.photos.glob("*.jpg"))
    pairs = search_rounds(photos, args.work, seed, rounds, args.model)
    lookalikes = search_lookalikes(photos, args.work, seed, args.model)
    if args.fit:
        from verdict_fit import fit_later_doubts, fit_model, samples_of

        coefficients().update(fit_model(samples_of(pairs)))
        first = search_rounds(photos, args.work, seed, LATER_ROUNDS, args.model)
        simulated = [pair for pair in first if pair.kind != "unrelated"]
        coefficients().update(fit_later_doubts(simulated + lookalikes))
        MODEL_FILE.write_text(json.dumps({"version": 2, "coefficients": coefficients()}, indent=1) + "\n")
    else:
        report(pairs + lookalikes)


if __name__ == "__main__":
    main()
