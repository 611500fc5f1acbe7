"""Drawings of tracks, timelines and evaluations. Labels are users' text, and so never read as formulas."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from anyview.action.timelines import NOBODY, UNKNOWN

if TYPE_CHECKING:  # tracks are drawn without torch, which the other two need
    from anyview.action.evaluation import Evaluation
    from anyview.action.prediction import Prediction
    from anyview.action.tracks.results import Tracks

_MAX_NAMED_ROWS = 60


def _draw_timeline(stretches: Iterable[tuple[str, float, float]], seconds: float, title: str) -> Figure:
    """Give each name a row, with a bar from each of its starts to its end."""
    rows: dict[str, list[tuple[float, float]]] = {}
    for name, start, end in stretches:
        rows.setdefault(name, []).append((start, end - start))
    figure = Figure(figsize=(9, 0.6 + 0.3 * min(len(rows), _MAX_NAMED_ROWS)))
    axes = figure.add_subplot(xlabel="Seconds", xlim=(0, seconds), ylim=(len(rows) - 0.4, -0.6))
    for row, (name, bars) in enumerate(rows.items()):
        is_empty = name.split(" #")[0] in (NOBODY, UNKNOWN)
        axes.broken_barh(bars, (row - 0.35, 0.7), color="silver" if is_empty else f"C{row % 10}")
    named = list(rows) if len(rows) <= _MAX_NAMED_ROWS else []
    axes.set_yticks(range(len(named)), named, parse_math=False)
    axes.set_title(title, parse_math=False)
    return figure


def draw_tracks(tracks: "Tracks") -> Figure | None:
    stretches = [(f"#{person.id}", person.start, person.end) for person in tracks.people]
    return _draw_timeline(stretches, tracks.seconds, "When each person is in view") if stretches else None


def draw_prediction(prediction: "Prediction") -> Figure | None:
    stretches = [
        (one.label if one.person is None else f"{one.label} #{one.person}", one.start, one.end)
        for one in prediction.timeline
    ]
    if not stretches:
        return None
    return _draw_timeline(stretches, max(end for _, _, end in stretches), prediction.label)


def draw_evaluation(evaluation: "Evaluation") -> Figure:
    """Show the confusion matrix of the likeliest labels. A clip with no pose has a column of its own."""
    labels, probabilities = list(evaluation.model.labels), evaluation.probabilities
    answers = np.where(probabilities.any(1), probabilities.argmax(1), len(labels))
    columns = [*labels, "no pose"][: max(len(labels), answers.max() + 1)]
    counts = evaluation.truth.T.astype(int) @ np.eye(len(columns), dtype=int)[answers]
    side = min(2 + 0.4 * len(labels), 14)
    figure = Figure(figsize=(side, side))
    axes = figure.add_subplot(xlabel="Taken for", ylabel="True", title=f"{evaluation.accuracy:.0%} right")
    axes.imshow(counts, "Blues", vmin=0)
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    for row, column in np.argwhere(counts):
        colour = "white" if counts[row, column] > counts.max() / 2 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    return figure
