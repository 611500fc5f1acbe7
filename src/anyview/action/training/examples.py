"""Fitting the part of a pose model that classifies by example. It takes seconds, and no steps."""

import numpy as np
import torch

from anyview.action.inputs.poses import PoseClassifier, load_shipped_weights
from anyview.action.training.preparation import Prepared
from anyview.devices import full_precision_inference
from anyview.nn.action.examples import ExampleClassifier
from anyview.nn.action.motion import FEATURES

_MAX_EXAMPLES = 3000  # since the ridge regression's cost grows with their cube


def _even_choice(truth: np.ndarray, is_allowed: np.ndarray) -> np.ndarray:
    """The rows of the allowed clips. Of too many, the largest classes lose some."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_allowed))
    ranks = np.where(truth[rows], truth[rows].cumsum(0), len(rows)).min(1)
    return np.sort(rows[np.argsort(ranks, kind="stable")[:_MAX_EXAMPLES]])


@full_precision_inference()
def fit_examples(network: PoseClassifier, prepared: Prepared) -> np.ndarray:
    """Give the network its examples. Return the logits (clips, classes) of the clips when held out."""
    truth, is_usable, folds = torch.from_numpy(prepared.truth).float(), prepared.is_usable, prepared.folds
    classifier = ExampleClassifier(truth.shape[1], 0)
    embedding, embeddings = load_shipped_weights(classifier.embedding), torch.zeros(len(truth), FEATURES)
    for index in np.flatnonzero(is_usable).tolist():
        embeddings[index] = embedding(torch.from_numpy(prepared.sample(index))[None], prepared.card.mirror)[0]

    def fit(is_allowed: np.ndarray) -> None:
        rows = _even_choice(prepared.truth, is_allowed & is_usable)
        classifier.fit(embeddings[rows], truth[rows])

    logits, evidence = torch.zeros_like(truth), torch.zeros_like(truth)
    for is_held in folds.held_out[: 1 if folds.is_fixed else None]:
        fit(~is_held)
        logits[is_held], evidence[is_held] = (
            classifier.logits(embeddings[is_held]),
            classifier.evidence(embeddings[is_held]),
        )
    is_tested = folds.is_tested
    classifier.calibrate(evidence[is_tested & is_usable], truth[is_tested & is_usable])
    fit(~(is_tested & folds.is_fixed))
    network.keep_examples(classifier.to(network.device))
    return logits.numpy()
