"""The default effort's median time beside RootSIFT's, and the time of the whole `anyview match` command.

    python benchmarks/speed.py PAIRS

The two matchers take turns pair by pair, so that a change in the machine's speed falls on both alike.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scorers.baselines import rootsift

import anyview

ROWS = ("planar",), ("turned",), ("planar", "turned"), ("unrelated",)
PAUSE_SECONDS = 0.15  # OpenBLAS's threads spin for a while after RootSIFT's last product
COMMAND_RUNS = 5


def seconds(work: Callable[[], object]) -> float:
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    folder, matchers = parser.parse_args().pairs, (anyview.match, rootsift)
    times, paths = {}, {}
    for suite in ("planar", "turned", "unrelated"):
        pairs = map(json.loads, (folder / f"{suite}.jsonl").read_text().splitlines())
        paths[suite] = [(folder / pair["image0"], folder / pair["image1"]) for pair in pairs]
        times[suite] = [[seconds(partial(match, *pair)) for match in matchers] for pair in paths[suite]]
    print("| Pairs | anyview | RootSIFT | Ratio |\n|---|---|---|---|")
    for suites in ROWS:
        ours, theirs = np.median([row for suite in suites for row in times[suite]], axis=0)
        print(f"| {' and '.join(suites)} | {ours:.3f} s | {theirs:.3f} s | {ours / theirs:.2f} |")
    command = [sys.executable, "-m", "anyview", "match", *paths["planar"][0]]
    run = partial(subprocess.run, command, check=True, capture_output=True)
    print(f"The whole command: {np.median([seconds(run) for _ in range(COMMAND_RUNS)]):.2f} s")


if __name__ == "__main__":
    main()
