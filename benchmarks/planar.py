"""The scorer's planar pairs, whose truth it holds as lists of points."""

import json
from pathlib import Path

import cv2
import numpy as np

from anyview.media.sequences import KnownPair


def planar_pairs(folder: Path) -> list[KnownPair]:
    pairs = []
    for line in (folder / "planar.jsonl").read_text().splitlines():
        row = json.loads(line)
        homography, _ = cv2.findHomography(*np.hsplit(np.array(row["points"]), 2))
        pairs.append(KnownPair(row["name"], folder / row["image0"], folder / row["image1"], homography))
    return pairs
