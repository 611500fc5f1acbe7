"""Repeating a trial over seeds: keeping each run's figures, and printing their mean and spread."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

SEEDS = 0, 1, 2
Figures = dict[str, float]


def kept(path: Path, measure: Callable[[], Figures]) -> Figures:
    """Measure once, so that a benchmark that is run again goes on where it stopped."""
    if not path.exists():
        figures = {name: float(value) for name, value in measure().items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures, indent=1))
    return json.loads(path.read_text())


def spread(runs: Sequence[Figures], name: str) -> str:
    """Format a figure's mean and standard deviation over the runs."""
    values = [run[name] for run in runs]
    return f"{np.mean(values):.1f}" + (f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else "")


def print_table(title: str, columns: Iterable[str], rows: dict[str, Sequence[Figures]]) -> None:
    columns = list(columns)
    print(f"\n| {title} | {' | '.join(column[0].upper() + column[1:] for column in columns)} |")
    print("|" + "---|" * (len(columns) + 1))
    for label, runs in rows.items():
        print(f"| {label} | {' | '.join(spread(runs, column) for column in columns)} |", flush=True)
