"""Pairs solved and time a pair, for each effort, RootSIFT and ASIFT, in one run.

    python benchmarks/pairs.py BENCH [--plot FILE]

BENCH is the folder that holds the scorer (score.py) and baselines.py. The matchers take turns suite by
suite, so that a change in the machine's speed falls on all alike.
"""

import argparse
import runpy
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure

import anyview

EFFORTS, PEERS = ("fast", "auto", "thorough"), ("RootSIFT", "ASIFT")
# Published with the scorer, without times. The plot is of the suites that all of them were run on.
RECORDED = {"XFeat with LighterGlue": 91, "XFeat, best of 4 rotations": 66}
PLOTTED = "planar", "upright", "turned", "zoomed", "tilt", "wild"


def anyview_matches(path0: Path, path1: Path, effort: str) -> np.ndarray:
    result = anyview.match(path0, path1, effort=effort)
    return np.hstack([result.points0, result.points1])


def summary(rows: list[dict]) -> tuple[int, float]:
    return sum(row["solved"] for row in rows), median(row["seconds"] for row in rows)


def wrong(rows: list[dict]) -> str:
    count = sum(row.get("wrong", not row["solved"]) for row in rows)
    return f", {count} wrong" if count else ""


def print_row(title: str, columns: list[list[dict]]) -> None:
    cells = ("{} in {:.2f} s".format(*summary(rows)) + wrong(rows) for rows in columns)
    print(f"| {title} | {len(columns[0])} |", " | ".join(cells), "|", flush=True)


def plot(overlapping: dict[str, list[dict]], path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    places = {name: summary(rows)[::-1] for name, rows in overlapping.items()}
    axes.plot(*zip(*(places[name] for name in EFFORTS if name in places), strict=True), "o-", label="anyview")
    axes.plot(*zip(*(places[name] for name in PEERS if name in places), strict=True), "s", label="OpenCV")
    for name, place in places.items():
        axes.annotate(name, place, xytext=(0, 7), textcoords="offset points", ha="center")
    for name, solved in RECORDED.items():
        axes.axhline(solved, color="grey", linestyle=":")
        axes.annotate(f"{name} (not timed)", (0.01, solved + 2), xycoords=("axes fraction", "data"), c="grey")
    total = len(next(iter(overlapping.values())))
    axes.set(
        xscale="log", xlabel="Median seconds a pair", ylabel=f"Pairs solved, of {total}", ylim=(0, total)
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("{x:g}")
    axes.margins(x=0.1)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--efforts", nargs="+", default=EFFORTS)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--suites", nargs="+")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    scorer, baselines = (runpy.run_path(str(args.bench / name)) for name in ("score.py", "baselines.py"))
    matchers = {effort: partial(anyview_matches, effort=effort) for effort in args.efforts}
    matchers |= {peer: baselines[peer.lower()] for peer in args.peers}
    print("| Suite | Pairs |", " | ".join(matchers), "|\n|" + "---|" * (len(matchers) + 2))
    folder, overlapping = args.bench.resolve().parent / "data/pairs", defaultdict(list)
    for suite in args.suites or scorer["SUITES"]:
        results = {name: scorer["score"](matcher, folder, suite, 1) for name, matcher in matchers.items()}
        print_row(suite, list(results.values()))
        for name, rows in results.items() if suite in PLOTTED else ():
            overlapping[name] += rows
    if overlapping:
        print_row("the first six", list(overlapping.values()))
    if args.plot:
        plot(overlapping, args.plot)


if __name__ == "__main__":
    main()
