"""A trained variant's accuracy, and how much of the true camera and depth its layer holds."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from anyview.nn.action.video_resnet import VideoResNet
from cameras.clips import CAMERAS, SEEN, Clips
from cameras.figures import HALF_SIDE
from cameras.geometer import Geometer, nearest_rotation
from cameras.training import batch_of, run

_BATCH_SIZE = 32
_MIN_PRESENCE = 0.1  # of a location whose depth counts
_RIDGE = 1e-3


def _linear_readout(inputs: np.ndarray, truth: np.ndarray, is_fitted: np.ndarray) -> np.ndarray:
    """Predict the truth by ridge regression. Nothing fixes the axes or the units that the layer learns."""
    inputs = inputs - inputs[is_fitted].mean(0)
    mean, known = truth[is_fitted].mean(0), inputs[is_fitted]
    gram = known.T @ known + _RIDGE * len(known) * np.eye(known.shape[1])
    return mean + inputs @ np.linalg.solve(gram, known.T @ (truth[is_fitted] - mean))


def readout_errors(clips: Clips) -> dict[str, float]:
    """The camera errors of a layer that knew the truth, which the readout from three cameras may distort."""
    is_seen, truth = np.isin(clips.cameras, list(SEEN)), np.array(clips.rotations)
    degrees = _degrees_apart(_linear_readout(truth.reshape(-1, 9), truth.reshape(-1, 9), is_seen), truth)
    return {"camera seen": degrees[is_seen].mean(), "camera unseen": degrees[~is_seen].mean()}


def _degrees_apart(matrices: np.ndarray, truth: np.ndarray) -> np.ndarray:
    rotations = nearest_rotation(torch.from_numpy(matrices.reshape(-1, 3, 3))).numpy()
    return np.degrees(Rotation.from_matrix(rotations @ truth.mT).magnitude())


@torch.no_grad()
def score(network: VideoResNet, clips: Clips, geometer: Geometer | None) -> dict[str, float]:
    """Accuracies are in per cent. A camera's error is a mean in degrees, and depth's an RMS in centimetres.

    Each error has its "guess": that of one constant answer, the mean over the seen cameras.
    """
    is_right, rotations, cells = [], [], []
    for rows in np.array_split(np.arange(len(clips.labels)), len(clips.labels) // _BATCH_SIZE):
        batch = batch_of(clips, rows, None, with_truth=network.view is not None)
        is_right.append(run(network, batch, geometer)[0].argmax(1).numpy() == clips.labels[rows])
        if network.view is not None:
            estimate = network.view.estimate
            truth = batch.truth.pooled(estimate.points)
            is_figure = truth.presence > _MIN_PRESENCE
            owners = rows[is_figure.nonzero()[:, 0]]
            rotations.append(estimate.rotation.flatten(1).numpy())
            cells.append(np.column_stack([owners, truth.points[is_figure][:, 2], estimate.points[is_figure]]))
    is_right, is_seen = 100 * np.concatenate(is_right), np.isin(clips.cameras, list(SEEN))
    figures = {name: is_right[clips.cameras == name].mean() for name in CAMERAS}
    figures |= {"seen": is_right[is_seen].mean(), "unseen": is_right[~is_seen].mean()}
    if network.view is None:
        return figures

    rotations, cells = np.concatenate(rotations), np.concatenate(cells)
    is_cell_seen, depths, points = is_seen[cells[:, 0].astype(int)], cells[:, 1], cells[:, 2:]
    for suffix, share in {"": 1, " guess": 0}.items():
        cameras = _linear_readout(share * rotations, clips.rotations.reshape(-1, 9), is_seen)
        found_depths = _linear_readout(share * points, depths, is_cell_seen)
        if geometer is not None and share:  # these are in the true frame already
            cameras, found_depths = rotations, points[:, 2]
        degrees = _degrees_apart(cameras, clips.rotations)
        squares = (100 * HALF_SIDE * (found_depths - depths)) ** 2
        for name, wanted in {"seen": True, "unseen": False}.items():
            figures[f"camera {name}{suffix}"] = degrees[is_seen == wanted].mean()
            figures[f"depth {name}{suffix}"] = squares[is_cell_seen == wanted].mean() ** 0.5
    return figures
