"""Two pictures side by side, with their matches."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from anyview.errors import AnyviewError
from anyview.matching.result import MatchResult
from anyview.media.images import ImageSource, read_preview
from anyview.media.images.grey import Preview
from anyview.report.summaries import match_summary

_FORMATS = ("png", "jpg", "jpeg", "webp", "pdf", "svg")
_LINES = 40
_GAP = 0.03
_WIDTH_INCHES, _TITLE_INCHES = 12, 0.45


def check_plot_name(path: Path) -> None:
    if path.suffix.lower()[1:] not in _FORMATS:
        raise AnyviewError(f"{path}: a plot's name must end in one of .{', .'.join(_FORMATS)}")


def plot_matches(image0: ImageSource, image1: ImageSource, result: MatchResult, path: Path) -> None:
    previews = [read_preview(image, 1200) for image in (image0, image1)]
    draw_matches(previews, result).savefig(path, dpi=120)


def draw_matches(previews: Sequence[Preview], result: MatchResult) -> Figure:
    """Draw every match as a dot of the same colour in both pictures, and a few as lines."""
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    spans = [np.array(preview.size) / max(preview.size) for preview in previews]
    height, left, placed = max(span[1] for span in spans), 0.0, []
    for preview, span, points in zip(previews, spans, (result.points0, result.points1), strict=True):
        top = (height - span[1]) / 2
        axes.imshow(preview.pixels, extent=(left, left + span[0], top + span[1], top))
        placed.append((points + 0.5) / max(preview.size) + (left, top))
        left += span[0] + _GAP
    if result.verified:
        offsets = placed[0] - np.median(placed[0], axis=0)
        colours = colormaps["hsv"](np.arctan2(offsets[:, 1], offsets[:, 0]) / (2 * np.pi) % 1)
        some = np.random.default_rng(0).permutation(len(colours))[:_LINES]
        axes.add_collection(
            LineCollection(list(np.stack(placed, 1)[some]), colors=colours[some], linewidths=0.7)
        )
        for points in placed:
            axes.scatter(points[:, 0], points[:, 1], s=7, c=colours, edgecolors="black", linewidths=0.2)
    axes.set(xlim=(0, left - _GAP), ylim=(height, 0))
    axes.set_axis_off()
    inches = min(_WIDTH_INCHES * height / (left - _GAP), _WIDTH_INCHES)
    figure.set_size_inches(_WIDTH_INCHES, inches + _TITLE_INCHES)
    axes.set_position((0, 0, 1, inches / (inches + _TITLE_INCHES)))
    axes.set_title(match_summary(result), fontsize=11, parse_math=False)
    return figure
