"""A clip's sightings, kept on disk: following people costs far more than anything done with them."""

from pathlib import Path

import numpy as np

from anyview.action.data.clips import Clip
from anyview.action.data.stored import cache_file, cached_arrays
from anyview.action.data.streams import clip_frames
from anyview.action.people.tracks import SIGHTING, track_people

_VERSION = 1


def clip_sightings(clip: Clip, fps: float, folder: Path | None, bar: float) -> tuple[np.ndarray, float]:
    """Everyone in the clip, and its length in seconds."""

    def follow() -> dict[str, np.ndarray]:
        moments = [(moment.people, moment.end) for moment in track_people(clip_frames(clip, None, fps), bar)]
        sightings = np.concatenate([np.empty(0, SIGHTING), *(people for people, _ in moments)])
        return {"sightings": sightings, "seconds": np.array(moments[-1][1]), "version": np.array(_VERSION)}

    arrays = follow() if folder is None else cached_arrays(cache_file(folder, ("people", _VERSION, fps, bar), clip), follow)
    return arrays["sightings"], float(arrays["seconds"])
