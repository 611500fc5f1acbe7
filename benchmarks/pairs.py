"""Pairs solved and time a pair, for each effort and for RootSIFT, in one run.

    python benchmarks/pairs.py BENCH

BENCH is the folder that holds the scorer (score.py) and baselines.py. The matchers take turns suite by
suite, so that a change in the machine's speed falls on all alike.
"""

import argparse
import runpy
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import anyview


def anyview_matches(path0: Path, path1: Path, effort: str) -> np.ndarray:
    result = anyview.match(path0, path1, effort=effort)
    return np.hstack([result.points0, result.points1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--efforts", nargs="+", default=["fast", "auto", "thorough"])
    parser.add_argument("--suites", nargs="+")
    args = parser.parse_args()
    scorer = runpy.run_path(str(args.bench / "score.py"))
    matchers = {effort: partial(anyview_matches, effort=effort) for effort in args.efforts}
    matchers["RootSIFT"] = runpy.run_path(str(args.bench / "baselines.py"))["rootsift"]
    print("| Suite | Pairs |", " | ".join(matchers), "|\n|" + "---|" * (len(matchers) + 2))
    for suite in args.suites or scorer["SUITES"]:
        cells = []
        for matcher in matchers.values():
            rows = scorer["score"](matcher, args.bench.resolve().parent / "data/pairs", suite, 1)
            cells.append(f"{sum(r['solved'] for r in rows)} in {median(r['seconds'] for r in rows):.2f} s")
        print(f"| {suite} | {len(rows)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
