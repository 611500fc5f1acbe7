"""Accuracy with its uncertainty, and mean average precision."""

import numpy as np
from scipy.stats import binomtest


def likeliest_is_right(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(clips, classes) each -> (clips,) bool."""
    return truth[np.arange(len(truth)), scores.argmax(1)]


def accuracy(is_right: np.ndarray) -> dict[str, object] | None:
    """The share that is right, with Wilson's 95% interval; None when there are no clips."""
    if not len(is_right):
        return None
    test = binomtest(int(is_right.sum()), len(is_right))
    interval = [float(end) for end in test.proportion_ci(method="wilson")]
    return {"accuracy": float(test.statistic), "interval": interval, "clips": test.n}


def mean_average_precision(scores: np.ndarray, truth: np.ndarray) -> float | None:
    """Over (clips, classes), leaving out the classes that no clip has. Tied scores count as one threshold."""
    precisions = []
    for score, present in zip(scores.T, truth.T, strict=True):
        if present.any():
            positives = np.sort(-score[present])
            found = np.searchsorted(positives, positives, "right")
            precisions.append((found / np.searchsorted(np.sort(-score), positives, "right")).mean())
    return float(np.mean(precisions)) if precisions else None
