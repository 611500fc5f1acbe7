"""The picture that each kind of result shows in a notebook.

In: a result. Out: a PNG file's bytes. Each job's drawings are imported only for its own results, since they
may need that job's extra.
"""

import io
from importlib import import_module

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from anyview.errors import AnyviewError

_DOTS_PER_INCH = 85
_DRAWINGS = {
    "Image": ("photos", "draw_image"),
    "Features": ("photos", "draw_features"),
    "MatchResult": ("photos", "draw_match"),
    "DenseResult": ("photos", "draw_flow"),
    "Alignment": ("photos", "draw_alignment"),
    "Joined": ("photos", "draw_joined"),
    "Collection": ("scenes", "draw_collection"),
    "DenseCloud": ("scenes", "draw_cloud"),
    "Tracks": ("videos", "draw_tracks"),
    "Prediction": ("videos", "draw_prediction"),
    "Evaluation": ("videos", "draw_evaluation"),
}


def draw_png(result: object) -> bytes | None:
    """Return None if the result has nothing to show. The notebook then prints it as text."""
    module, name = next(_DRAWINGS[one.__name__] for one in type(result).mro() if one.__name__ in _DRAWINGS)
    try:
        drawing: Figure | np.ndarray | None = getattr(import_module(f"{__name__}.{module}"), name)(result)
    except (AnyviewError, OSError):  # its files have gone since
        return None
    if drawing is None:
        return None
    png = io.BytesIO()
    if isinstance(drawing, Figure):
        drawing.savefig(png, format="png", dpi=_DOTS_PER_INCH, bbox_inches="tight")
    else:
        Image.fromarray(drawing).save(png, "PNG")
    return png.getvalue()
