"""What the descriptor is asked to do: the same two stages that matching runs."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from anyview.nn import GIFT
from anyview.nn.descriptors.correlation import compare_at, correlate, fine_angles, peak_angle
from anyview.training.data.pairs import PatchPairs

_SHARPNESS = 16.0
_HARD_NEGATIVES = 6
_WRONG_ROTATION = math.radians(40)
_ZOOM_WEIGHT = 2.0


def _same_spot(batch: PatchPairs) -> Tensor:
    """(N, N): pairs too close together to be taught apart."""
    xy, scale = batch.place[:, :2], batch.place[:, 2]
    close = torch.cdist(xy, xy) < 1 + torch.minimum(scale[:, None], scale[None])
    return close & (batch.photo[:, None] == batch.photo[None])


def measure(model: GIFT, batch: PatchPairs) -> dict[str, Tensor]:
    """The loss, and the share of pairs that each stage gets right."""
    descriptors, groups = model.encode(torch.cat([batch.patches0, batch.patches1]))
    (descriptors0, descriptors1), (groups0, groups1) = descriptors.chunk(2), groups.chunk(2)
    truth = torch.arange(len(groups0), device=groups.device)
    is_true = truth[:, None] == truth[None]

    # Shortlist: InfoNCE on the invariant descriptor, in both directions.
    similarity = (descriptors0 @ descriptors1.T).masked_fill(_same_spot(batch) & ~is_true, -4)
    logits = _SHARPNESS * similarity
    shortlist_loss = (F.cross_entropy(logits, truth) + F.cross_entropy(logits.T, truth)) / 2

    # Choice: the true pair at its true rotation, against itself at wrong rotations and rivals at their best.
    rivals = similarity.detach().masked_fill(is_true, -5).topk(_HARD_NEGATIVES).indices
    candidates = torch.cat([truth[:, None], rivals], dim=1)
    curves = correlate(groups0, groups1.index_select(0, candidates.flatten()).unflatten(0, candidates.shape))
    is_near = torch.cos(fine_angles(curves) - batch.rotation[:, None]) > math.cos(_WRONG_ROTATION)
    right, log_zoom = compare_at(groups0, groups1, batch.rotation)
    wrong_rotation, rival = curves[:, 0].masked_fill(is_near, -1).amax(1), curves[:, 1:].amax(2)
    choices = torch.cat([right[:, None], wrong_rotation[:, None], rival], dim=1)
    choice_loss = F.cross_entropy(_SHARPNESS * choices, torch.zeros_like(truth))

    zoom_loss = F.smooth_l1_loss(log_zoom, batch.log_zoom, beta=0.1)
    rotation_error = torch.cos(peak_angle(curves[:, 0].detach()) - batch.rotation).clamp(-1, 1).acos()
    return {
        "loss": shortlist_loss + choice_loss + _ZOOM_WEIGHT * zoom_loss,
        "nearest": (similarity.argmax(1) == truth).float().mean(),
        "chosen": (curves.amax(2).argmax(1) == 0).float().mean(),
        "turn_error": rotation_error.median().rad2deg(),
        "zoom_error": (log_zoom.detach() - batch.log_zoom).abs().median(),
    }
