"""How well `confidence` is calibrated on simulated pairs; with --fit, the models behind it are fitted.

    python benchmarks/verification.py PHOTOS RESULTS.jsonl [--pairs N] [--seed N] [--fit]

RESULTS keeps every candidate fit of every pair, so a run can be resumed or extended. Check on another seed
than the one fitted on. Fit again after any change to the weights or to how evidence is gathered.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from simulated import Pair, Simulator

from anyview.matching.extraction import open_features
from anyview.matching.geometry.verification import MODEL_FILE, in_context
from anyview.matching.network.describer import get_describer
from anyview.matching.options import DEFAULT_KEYPOINTS, EFFORTS
from anyview.matching.search import search

BINS = 0, 0.02, 0.1, 0.5, 0.9, 0.99, 1.001
# Each model's terms for a fit, and against it. Real scenes are messier than these, and must not meet a
# weight whose sign only suits the simulation.
DESCRIPTORS = ("support", "unguided support", "places"), ("outliers", "keypoints", "guided", "most rivals")
PIXELS = (
    ("support", "confirmed", "blocks", "cells alike", "share alike"),
    ("outliers", "keypoints", "guided", "disorder", "most rivals"),
)
NO_RIVALS = (
    ("support",),
    ("most rivals", "greatest share of rivals", "share of rivals", "outliers that look the same"),
)
NONE_ON_A_CLOSER_LOOK = (), ("first look", "most rivals", "greatest share of rivals")
NOT_FLAT = ("bending", "usual bending", "foreshortening"), ("share of rivals",)
RIDGE, FIRST_ATTEMPT_VOTE = 0.02, 0.25


def examine(pair: Pair, model: str) -> dict:
    photos = [open_features(image, get_describer(model, None)) for image in (pair.image0, pair.image1)]
    outcome = search(*photos, (DEFAULT_KEYPOINTS,) * 2, EFFORTS["auto"], 0)

    def is_right(inliers, mirrored):
        points1 = photos[1].image.flipped(inliers.points1) if mirrored else inliers.points1
        return pair.is_right(inliers.points0, points1)

    candidates = [
        {
            "terms": one.terms,
            "right": is_right(one.evidence.fit.inliers, one.mirrored),
            "mirrored": one.mirrored,
            "is_best": one is outcome.best,
        }
        for one in outcome.candidates
    ]
    decision = {
        "verified": outcome.fit is not None,
        "confidence": outcome.confidence,
        "reason": outcome.reason,
    }
    return {"kind": pair.kind, "overlap": pair.places is not None, **decision, "candidates": candidates}


def samples(rows: list[dict], lookalikes: bool) -> Iterator[tuple[dict, bool, float]]:
    """The true fits and one kind of false ones, each with its vote. A pair's fits share theirs."""
    for row in rows:
        stages = [(row["candidates"], 1.0)]
        if lookalikes and len(row["candidates"]) > 1:  # as a search that stopped early would see it
            stages.append((row["candidates"][:1], FIRST_ATTEMPT_VOTE))
        for fits, vote in stages:
            for one in fits:
                if one["right"] or (row["kind"] == "other_page") == lookalikes:
                    context = [other["terms"] for other in fits if other["mirrored"] == one["mirrored"]]
                    yield in_context(one["terms"], context), one["right"], vote * len(fits) ** -0.5


def fit(cases: Iterator[tuple[dict, bool, float]], *models: tuple) -> list[dict[str, float]]:
    """Logistic models whose odds add, fitted together."""
    values, right, votes = map(np.array, zip(*cases, strict=True))
    names = [["constant", *pro, *contra] for pro, contra in models]
    tables = [np.array([[row[name] for name in terms] for row in values]) for terms in names]
    cuts, spreads = np.cumsum([*map(len, names)])[:-1], np.hstack(tables).std(0)

    def loss(weights: np.ndarray) -> float:
        odds = np.logaddexp.reduce([*map(np.dot, tables, np.split(weights, cuts))])
        return (
            votes @ np.logaddexp(0, np.where(right, -odds, odds)) + RIDGE * ((weights * spreads) ** 2).sum()
        )

    bounds = [
        b
        for pro, contra in models
        for b in [(None, None)] + [(0, None)] * len(pro) + [(None, 0)] * len(contra)
    ]
    weights = np.split(minimize(loss, np.zeros(len(bounds)), bounds=bounds).x.round(3), cuts)
    return [
        {name: w for name, w in zip(*model, strict=True) if w} for model in zip(names, weights, strict=True)
    ]


def fit_all(rows: list[dict]) -> dict[str, list[dict[str, float]]]:
    # Apart, since real pairs often have descriptor matches and nothing else, and simulated ones seldom do.
    chance = fit(samples(rows, False), DESCRIPTORS) + fit(samples(rows, False), PIXELS)
    return {
        "beyond_chance": chance,
        "beyond_lookalike": fit(samples(rows, True), NO_RIVALS, NONE_ON_A_CLOSER_LOOK, NOT_FLAT),
    }


def report(rows: list[dict]) -> None:
    print("| Kind | Pairs | Verified and right | Verified and wrong |\n|---|---|---|---|")
    best = [(row, any(one["right"] and one["is_best"] for one in row["candidates"])) for row in rows]
    for kind, count in Counter(row["kind"] for row in rows).items():
        verified = [right for row, right in best if row["kind"] == kind and row["verified"]]
        print(f"| {kind} | {count} | {sum(verified)} | {len(verified) - sum(verified)} |")
    print("\n| Confidence | Pairs | Mean confidence | Best fit right |\n|---|---|---|---|")
    for low, high in pairwise(BINS):
        if within := [(row["confidence"], right) for row, right in best if low <= row["confidence"] < high]:
            print(f"| {low} to {high:.2g} | {len(within)} |", "{:.3f} | {:.3f} |".format(*np.mean(within, 0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--pairs", type=int, default=450)
    parser.add_argument("--seed", type=int, default=9)
    parser.add_argument("--model", default="gift-polar")
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    simulator = Simulator(sorted(args.photos.glob("*.jpg")))
    with args.results.open("a+") as file:
        file.seek(0)
        rows = [json.loads(line) for line in file]
        for number in range(len(rows), args.pairs):
            rows.append(examine(simulator.pair(args.seed, number), args.model))
            print(json.dumps(rows[-1]), file=file, flush=True)
    if args.fit:
        MODEL_FILE.write_text(json.dumps({"version": 1, "coefficients": fit_all(rows)}, indent=1) + "\n")
    else:
        report(rows)


if __name__ == "__main__":
    main()
