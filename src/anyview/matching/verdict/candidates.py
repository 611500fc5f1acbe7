"""A candidate: one fit that a search has found, with the evidence for and against it."""

from typing import NamedTuple

from anyview.matching.features.lazy import LazyFeatures
from anyview.matching.features.values import Described
from anyview.matching.geometry.fitting import Found
from anyview.matching.matches import Matches
from anyview.matching.refine.grow import MIN_CORRELATION
from anyview.matching.verdict.agreement import measure_agreement
from anyview.matching.verdict.probes import Probes, probe
from anyview.matching.verdict.terms import (
    Terms,
    extent_terms,
    inlier_terms,
    motion_terms,
    pixel_terms,
    probe_terms,
)
from anyview.media.images import GreyImage
from anyview.threads import at_once


class Candidate(NamedTuple):
    found: Found
    mirrored: bool  # if so, the fit is to image 1 flipped left to right
    probes: tuple[Probes, Probes]  # from image 0 and from image 1; their places are in the images as given
    unguided: Matches  # the consistent matches that the descriptor had found by itself, by then
    terms: Terms  # its own evidence, to which `rivalry` adds


class Circumstances(NamedTuple):
    """How a fit was come by. The more that was tried, the likelier it is that chance gave it."""

    features: tuple[LazyFeatures, LazyFeatures]
    shown: tuple[GreyImage, GreyImage]  # with any overlay hidden
    keypoints: tuple[Described, Described]  # the upright ones that were compared
    unguided: Matches  # the consistent matches that the descriptor found by itself
    is_mirrored: bool
    is_guided: bool
    has_overlay: bool


def examine(found: Found, circumstances: Circumstances) -> Candidate:
    features, shown, keypoints, unguided, is_mirrored, is_guided, has_overlay = circumstances
    correlating = found.refined[found.refined.scores > MIN_CORRELATION]

    def probe_both() -> tuple[Probes, Probes]:
        forward = probe(found.fit, keypoints[0], keypoints[1], features[1], shown[1])
        if is_mirrored:
            forward = forward._replace(places=shown[1].flipped(forward.places))
        return forward, probe(found.fit.swapped(), keypoints[1], keypoints[0], features[0], shown[0])

    probes, agreement = at_once(probe_both, lambda: measure_agreement(found.fit, correlating, shown))
    terms = inlier_terms(found) | motion_terms(found) | extent_terms(found.fit.inliers, shown)
    terms |= pixel_terms(agreement, found.fit.model == "homography") | probe_terms(probes)
    terms["keypoints"] = (len(keypoints[0].points) * len(keypoints[1].points)) ** 0.5 / 1024
    terms |= {"guided": is_guided, "mirrored": is_mirrored, "overlay": has_overlay}
    return Candidate(found, is_mirrored, probes, unguided, terms)
