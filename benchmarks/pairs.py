"""Pairs solved, wrong answers and the median time a pair, for anyview's efforts and for OpenCV's matchers.

    python benchmarks/pairs.py PAIRS [--efforts fast auto thorough] [--peers RootSIFT ASIFT]

The matchers take turns suite by suite, so that a change in the machine's speed falls on all alike.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import median

from scorers.baselines import asift, rootsift
from scorers.matches import SUITES, anyview_matches, score

PEERS = {"RootSIFT": rootsift, "ASIFT": asift}


def cell(rows: list[dict]) -> str:
    solved, seconds = sum(row["solved"] for row in rows), median(row["seconds"] for row in rows)
    wrong = sum(row.get("wrong", not row["solved"]) for row in rows)
    return f"{solved} in {seconds:.2f} s" + (f", {wrong} wrong" if wrong else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--efforts", nargs="+", default=["fast", "auto"])
    parser.add_argument("--peers", nargs="*", default=["RootSIFT"], choices=PEERS)
    parser.add_argument("--suites", nargs="+", default=SUITES, choices=SUITES)
    args = parser.parse_args()
    matchers = {effort: partial(anyview_matches, effort=effort) for effort in args.efforts}
    matchers |= {peer: PEERS[peer] for peer in args.peers}
    print("| Suite | Pairs |", " | ".join(matchers), "|\n|" + "---|" * (len(matchers) + 2))
    for suite in args.suites:
        columns = [score(matcher, args.pairs, suite, 1) for matcher in matchers.values()]
        print(f"| {suite} | {len(columns[0])} |", " | ".join(map(cell, columns)), "|", flush=True)


if __name__ == "__main__":
    main()
