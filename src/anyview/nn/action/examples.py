"""Classifying a movement by the examples that it resembles, with no training by gradients."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anyview.nn.action.motion import FEATURES, MotionEmbedding

# A kernel is exp(sharpness * (cosine - 1)).
_RIDGE_SHARPNESS = 2.0
_RIDGE_PENALTY = 0.2
_LOGIT_GAIN = 8.0  # ridge scores run from about 0 to 1
_DENSITY_SHARPNESS = 8.0
_USUAL_EVIDENCE = 2.0  # at which a movement is as likely to be untaught as taught
_EVIDENCE_MARGIN = 1.0  # so far under the median of a class's own clips, few of them are rejected
_EVIDENCE_SCALE = 0.4  # over which trust rises
_MIN_CLIPS_FOR_MEDIAN = 8


def _kernel(rows: Tensor, columns: Tensor, sharpness: float) -> Tensor:
    return torch.exp(sharpness * (rows @ columns.T - 1))


class ExampleClassifier(nn.Module):
    """Kernel ridge regression says which class, and a ratio of kernel densities says whether any.

    The evidence for a class is the logarithm of its examples' density at the movement, over the density of
    everyday movement there. So an action that is like standing about must match its examples more closely.
    """

    examples: Tensor  # (N, 512) embeddings
    coefficients: Tensor  # (N, classes) of the ridge regression
    shares: Tensor  # (N, classes) each example's weight in a class's density
    min_evidence: Tensor  # (classes,)

    def __init__(self, classes: int, examples: int) -> None:
        super().__init__()
        self.embedding = MotionEmbedding()
        self.register_buffer("examples", torch.zeros(examples, FEATURES))
        self.register_buffer("coefficients", torch.zeros(examples, classes))
        self.register_buffer("shares", torch.zeros(examples, classes))
        self.register_buffer("min_evidence", torch.full((classes,), _USUAL_EVIDENCE))

    def fit(self, embeddings: Tensor, truth: Tensor) -> None:
        """Keep these examples. `truth` is (N, classes) of 0 and 1, and each class weighs the same."""
        counts = truth.sum(0).clamp(min=1)
        self.examples, self.shares = embeddings, truth / counts
        weights = counts.mean() * self.shares.amax(1)
        kernel = _kernel(embeddings, embeddings, _RIDGE_SHARPNESS) + torch.diag(_RIDGE_PENALTY / weights)
        self.coefficients = torch.linalg.solve(kernel, truth).contiguous()

    def calibrate(self, evidence: Tensor, truth: Tensor) -> None:
        """Ask less evidence of a class whose held-out clips reach little, as a subtle one's do."""
        for index, is_own in enumerate(truth.T.bool()):
            if is_own.sum() >= _MIN_CLIPS_FOR_MEDIAN:
                usual = float(evidence[is_own, index].median())
                self.min_evidence[index] = min(_USUAL_EVIDENCE, usual - _EVIDENCE_MARGIN)

    def logits(self, embeddings: Tensor) -> Tensor:
        return _LOGIT_GAIN * (_kernel(embeddings, self.examples, _RIDGE_SHARPNESS) @ self.coefficients - 0.5)

    def evidence(self, embeddings: Tensor) -> Tensor:
        taught = _kernel(embeddings, self.examples, _DENSITY_SHARPNESS) @ self.shares
        everyday = _kernel(embeddings, self.embedding.everyday, _DENSITY_SHARPNESS).mean(1, keepdim=True)
        return torch.log(taught / everyday)

    def trust(self, embeddings: Tensor) -> Tensor:
        """For each class (B, classes), how far the movement is of that kind at all, from 0 to 1."""
        return torch.sigmoid((self.evidence(embeddings) - self.min_evidence) / _EVIDENCE_SCALE)


class RidgeTrust(nn.Module):
    """The trust of pose models in format version 2: a linear score of the joints, against a threshold."""

    coefficients: Tensor
    _FRAMES = 12
    _SCALE = 0.15

    def __init__(self, members: int, joints: int, classes: int, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold
        features = 1 + math.prod((joints, 3, self._FRAMES))
        self.register_buffer("coefficients", torch.zeros(members, features, classes))

    def forward(self, joints: Tensor) -> Tensor:
        centred = (joints - joints.mean((1, 2), keepdim=True)).flatten(2).mT
        rows = F.adaptive_avg_pool1d(centred, self._FRAMES).flatten(1)
        rows = F.pad(rows / (rows.std(1, keepdim=True) + 1e-9), (1, 0), value=1)
        return torch.sigmoid((rows @ self.coefficients.mean(0) - self.threshold) / self._SCALE)
