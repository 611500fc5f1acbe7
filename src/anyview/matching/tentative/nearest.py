"""Tentative matches: shortlist by the invariant descriptor, then choose by the group feature."""

import torch
from torch import Tensor
from torch.nn import functional as F

from anyview.matching.features.values import Described
from anyview.matching.matches import Matches
from anyview.matching.options import TentativeOptions
from anyview.nn.descriptors.correlation import compare_at, correlate, peak_angle
from anyview.nn.sampling.pyramid import frame_scale

_BLOCK = 512  # rows of the similarity matrix held at once
_FOLDS = 16


def _products(descriptors0: Tensor, descriptors1: Tensor) -> Tensor:
    """On AMD's processors a 1x1 convolution, which runs on oneDNN, is far quicker than torch's product."""
    if descriptors0.is_cpu:
        return F.conv2d(descriptors0[None, None].movedim(3, 1), descriptors1[..., None, None])[0, :, 0].T
    return descriptors0 @ descriptors1.T


def _shortlist(descriptors0: Tensor, descriptors1: Tensor, length: int) -> Tensor:
    """(N, K) indices of the most similar descriptors."""
    similarity = _products(descriptors0, descriptors1)
    count = similarity.shape[1]
    if count < _FOLDS * length:
        return similarity.topk(min(length, count)).indices
    # The K best lie in the K columns with the best maxima, and maxima are far cheaper than topk.
    if count % _FOLDS:
        similarity = F.pad(similarity, (0, -count % _FOLDS), value=-torch.inf)
    folded = similarity.unflatten(1, (_FOLDS, -1))
    columns = folded.amax(1).topk(length, sorted=False).indices
    starts = torch.arange(_FOLDS, device=columns.device) * folded.shape[2]
    candidates = (starts[:, None] + columns[:, None]).flatten(1)
    return candidates.gather(1, similarity.gather(1, candidates).topk(length).indices)


def _choose(
    descriptors: Tensor, groups: Tensor, other: Described, options: TentativeOptions
) -> tuple[Tensor, ...]:
    """Each keypoint's best partner, their cosine, the runner-up's, and their correlation over rotations."""
    shortlist = _shortlist(descriptors, other.descriptors, options.shortlist)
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
    is_rival = (other.points[shortlist] - other.points[partner, None]).norm(dim=2) > options.same_spot
    runner_up = cosines.where(is_rival, cosines.amin(1, keepdim=True)).amax(1)
    return partner, best, runner_up, curves[rows, choice]


def match_nearest(one: Described, other: Described, options: TentativeOptions) -> Matches:
    """At most one match a keypoint, each with the rotation and zoom that its group features tell."""
    if not len(one.points) or not len(other.points):
        return Matches.none()
    # Stored rotation by rotation, the candidates' features multiply without being copied again.
    other = other._replace(groups=other.groups.movedim(3, 1).contiguous().movedim(1, 3))
    blocks = zip(one.descriptors.split(_BLOCK), one.groups.split(_BLOCK), strict=True)
    chosen = [_choose(descriptors, groups, other, options) for descriptors, groups in blocks]
    partner, best, runner_up, curves = (torch.cat(column) for column in zip(*chosen, strict=True))

    best_claim = best.new_full((len(other.points),), -1).scatter_reduce(0, partner, best, "amax")
    ratio = ((1 - best).clamp(min=0) / (1 - runner_up).clamp(min=1e-6)).sqrt()
    index0 = torch.nonzero((best >= best_claim[partner]) & (ratio < options.max_ratio))[:, 0]
    index1 = partner[index0]

    angle = peak_angle(curves[index0])
    _, log_zoom = compare_at(one.groups[index0], other.groups[index1], angle)
    rotation = torch.stack([angle.cos(), angle.sin(), -angle.sin(), angle.cos()], dim=1).unflatten(1, (2, 2))
    maps = other.frames[index1] @ (log_zoom.exp()[:, None, None] * rotation) @ one.frames[index0].inverse()
    columns = (
        one.points[index0],
        other.points[index1],
        maps,
        frame_scale(one.frames[index0]),
        1 - ratio[index0],
    )
    return Matches(*(column.cpu().numpy() for column in columns))
