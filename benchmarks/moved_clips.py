"""Test clips as a worse-placed camera would see them: set into a wall of texture, and filmed again."""

from pathlib import Path

import cv2
import numpy as np

from anyview.action.data.clip_list import read_clip_list
from anyview.media.video import stream_frames, write_video

KINDS = ("small", "pan", "shake")


def refilmed(frames: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    count, height, width = frames.shape[:3]
    noise = cv2.resize(rng.normal(0, 12, (30, 30)), (5 * height,) * 2, interpolation=cv2.INTER_CUBIC)
    wall = (noise + np.median(frames)).clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2)
    size = np.array(
        [8 * height // 3 // 2 * 2, 2 * height] if kind == "small" else [3 * height // 2, 5 * height // 4]
    )
    spare = size - (width, height)
    places = {
        "small": np.tile(spare * (0.5 + rng.choice([-1, 1], 2) * rng.uniform(0.25, 0.5, 2)), (count, 1)),
        "pan": spare * np.c_[np.linspace(0, 1, count)[:: rng.choice([-1, 1])], np.full(count, 0.5)],
        "shake": spare / 2 + rng.normal(0, 0.03 * height, (count, 2)),
    }[kind]
    filmed = []
    for frame, place in zip(frames, places, strict=True):
        wall[2 * height : 3 * height, 2 * height : 2 * height + width] = frame
        filmed.append(cv2.warpAffine(wall, np.c_[np.eye(2), place - 2 * height], size, flags=cv2.INTER_CUBIC))
    return np.array(filmed)


def moved_list(clip_list: Path, kind: str, folder: Path) -> Path:
    rows = ["path,label,camera,subject"]
    for number, clip in enumerate(read_clip_list(clip_list)):
        if not (path := folder / kind / clip.path.name).exists():
            frames = np.array([frame.read() for frame in stream_frames(clip.path, None)])
            write_video(path, refilmed(frames, kind, np.random.default_rng(number)), 25)
        rows.append(f"{path.name},{clip.labels[0]},{clip.camera},{clip.subject}")
    (folder / kind / clip_list.name).write_text("\n".join(rows))
    return folder / kind / clip_list.name
