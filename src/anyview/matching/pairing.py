"""Tentative matches: shortlist by the invariant descriptor, then choose by the group feature."""

import torch
from torch import Tensor
from torch.nn import functional as F

from anyview.matching.matches import Matches
from anyview.matching.photo import Described
from anyview.nn.correlation import compare_at, correlate, peak_angle
from anyview.nn.pyramid import frame_scale
from anyview.nn.quantised import has_onednn

_SHORTLIST = 6
_BLOCK = 512  # rows of the similarity matrix held at once
_FOLDS = 16
_SAME_SPOT = 4.0  # pixels; a rival this close is the same detail at another scale
_MAX_RATIO = 0.97


def _products(descriptors0: Tensor, descriptors1: Tensor) -> Tensor:
    """On AMD's processors oneDNN takes a third of the time of torch's usual library."""
    if has_onednn(descriptors0.device):
        return torch.ops.mkldnn._linear_pointwise(descriptors0, descriptors1, None, "none", [], "")
    return descriptors0 @ descriptors1.T


def _shortlist(descriptors0: Tensor, descriptors1: Tensor) -> Tensor:
    """(N, K) indices of the most similar descriptors."""
    similarity = _products(descriptors0, descriptors1)
    count = similarity.shape[1]
    if count < _FOLDS * _SHORTLIST:
        return similarity.topk(min(_SHORTLIST, count)).indices
    # The K best lie in the K columns with the best maxima, and maxima are far cheaper than topk.
    if count % _FOLDS:
        similarity = F.pad(similarity, (0, -count % _FOLDS), value=-torch.inf)
    folded = similarity.unflatten(1, (_FOLDS, -1))
    columns = folded.amax(1).topk(_SHORTLIST, sorted=False).indices
    starts = torch.arange(_FOLDS, device=columns.device) * folded.shape[2]
    candidates = (starts[:, None] + columns[:, None]).flatten(1)
    return candidates.gather(1, similarity.gather(1, candidates).topk(_SHORTLIST).indices)


def _choose(descriptors: Tensor, groups: Tensor, other: Described) -> tuple[Tensor, ...]:
    """Each keypoint's best partner, their cosine, the runner-up's, and their correlation over turns."""
    shortlist = _shortlist(descriptors, other.descriptors)
    curves = correlate(
        groups,
        other.groups.movedim(3, 1)
        .index_select(0, shortlist.flatten())
        .movedim(1, 3)
        .unflatten(0, shortlist.shape),
    )
    cosines = curves.amax(2)
    best, choice = cosines.max(1)
    rows = torch.arange(len(best), device=best.device)
    partner = shortlist[rows, choice]
    is_rival = (other.points[shortlist] - other.points[partner, None]).norm(dim=2) > _SAME_SPOT
    runner_up = cosines.where(is_rival, cosines.amin(1, keepdim=True)).amax(1)
    return partner, best, runner_up, curves[rows, choice]


def pair_up(one: Described, other: Described) -> Matches:
    """At most one match a keypoint, each with the turn and zoom that its group features tell."""
    if not len(one.points) or not len(other.points):
        return Matches.none()
    # Stored turn by turn, the candidates' features multiply without being copied again.
    other = other._replace(groups=other.groups.movedim(3, 1).contiguous().movedim(1, 3))
    blocks = zip(one.descriptors.split(_BLOCK), one.groups.split(_BLOCK), strict=True)
    chosen = [_choose(descriptors, groups, other) for descriptors, groups in blocks]
    partner, best, runner_up, curves = (torch.cat(column) for column in zip(*chosen, strict=True))

    best_claim = best.new_full((len(other.points),), -1).scatter_reduce(0, partner, best, "amax")
    ratio = ((1 - best).clamp(min=0) / (1 - runner_up).clamp(min=1e-6)).sqrt()
    index0 = torch.nonzero((best >= best_claim[partner]) & (ratio < _MAX_RATIO))[:, 0]
    index1 = partner[index0]

    turn = peak_angle(curves[index0])
    _, log_zoom = compare_at(one.groups[index0], other.groups[index1], turn)
    rotation = torch.stack([turn.cos(), turn.sin(), -turn.sin(), turn.cos()], dim=1).unflatten(1, (2, 2))
    maps = other.frames[index1] @ (log_zoom.exp()[:, None, None] * rotation) @ one.frames[index0].inverse()
    columns = (
        one.points[index0],
        other.points[index1],
        maps,
        frame_scale(one.frames[index0]),
        1 - ratio[index0],
    )
    return Matches(*(column.cpu().numpy() for column in columns))
