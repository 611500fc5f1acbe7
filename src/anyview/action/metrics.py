"""Accuracy with its uncertainty, and mean average precision."""

import math

import numpy as np

_Z = 1.959964  # 95%


def accuracy(is_right: np.ndarray) -> dict[str, object] | None:
    """The share that is right, with Wilson's 95% interval; None when there are no clips."""
    count = len(is_right)
    if not count:
        return None
    share, prior = float(is_right.mean()), _Z**2 / count
    middle = (share + prior / 2) / (1 + prior)
    half = _Z * math.sqrt((share * (1 - share) + prior / 4) / count) / (1 + prior)
    return {"accuracy": share, "interval": [max(0.0, middle - half), min(1.0, middle + half)], "clips": count}


def mean_average_precision(scores: np.ndarray, truth: np.ndarray) -> float | None:
    """Over (clips, classes), leaving out the classes that no clip has. Tied scores count as one threshold."""
    precisions = []
    for score, present in zip(scores.T, truth.T, strict=True):
        if present.any():
            positives = np.sort(-score[present])
            found = np.searchsorted(positives, positives, "right")
            precisions.append((found / np.searchsorted(np.sort(-score), positives, "right")).mean())
    return float(np.mean(precisions)) if precisions else None
