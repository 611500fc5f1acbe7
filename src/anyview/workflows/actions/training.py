"""Training an action model from Python."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from anyview.action.models.model import ActionModel, load_model
from anyview.action.options import Options, SmarthomeSplit
from anyview.action.tracks.spooling import ClipSource, listed_clips
from anyview.devices import Device, choose_device
from anyview.errors import AnyviewError, require
from anyview.progress import Listener


def train(
    clips: ClipSource,
    out: str | os.PathLike[str],
    *,
    cache: str | os.PathLike[str] | None = None,
    split: SmarthomeSplit = "cv2",
    device: Device | None = None,
    progress: Listener | None = None,
    **options: Any,
) -> ActionModel:
    """Train a classifier on labelled clips, or carry on the run in `out`. One clip a class is enough.

    Args:
        clips: A CSV or a folder, as the command takes. Or an iterable of `(video, label)`, or of dicts with
            `video`, `label` and optionally `camera`, `subject`, `start` and `end`. A video is a path, an
            array, any iterable of frames, or tracks.
        out: The model's folder.
        cache: A folder for tracks and decoded clips, which runs can share. By default it is inside `out`.
        split: Toyota Smarthome's cross-view split.
        device: "cpu", "cuda" or "cuda:N". By default, a GPU when there is one.
        progress: Is called with a `Progress` as clips are read and steps are taken.
        **options: The command's options for the model, such as `fps=12`, `input="pose"` or `mirror=False`.

    Returns:
        The model. Its `held_out_accuracy` and `held_out` say how it did, and on which clips.

    Raises:
        AnyviewError: Some clips cannot be read, an option is not valid, or `out` holds another run.

    Examples:
        >>> model = action.train([("wave.mp4", "wave"), ("squat.mp4", "squat")], "model")
    """
    require("action", "torch", "lightning", "av")
    from anyview.action.training.recipe import train_split
    from anyview.runs.hardware import Hardware

    known = [field.name for field in fields(Options) if field.name != "person_threshold"]
    if unknown := sorted(options.keys() - set(known)):
        raise AnyviewError(f"there is no option {unknown[0]}; choose from {', '.join(known)}")
    chosen, hardware = Options(**options), Hardware(choose_device(device))
    with listed_clips(clips, split) as found:
        train_split(found, Path(out), Path(cache) if cache else None, chosen, hardware, progress)
    return load_model(out, device=device)
