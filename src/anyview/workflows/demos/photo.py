"""A close-up of the sample photo, and pieces of it. The photo is by Rachel Michetti (CC0)."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from anyview.matching.matcher import match
from anyview.matching.result import MatchResult
from anyview.media.images import read_pixels, write_pixels
from anyview.output import output
from anyview.report.matches import plot_matches

ROTATION = 130.0  # degrees
ZOOM = 2.5
PHOTO_FILE, CLOSE_UP_FILE, PLOT_FILE = "photo.png", "close-up.png", "matches.jpg"
_PIECE_SIZE = 250, 200
_PIECE_CENTRES = list(product((145, 300, 455), (125, 200, 275)))
_MAX_PIECE_ROTATION = 9  # degrees
_NOISE = 2  # grey levels


class MatchDemo(NamedTuple):
    result: MatchResult
    errors: np.ndarray  # each match's distance from the truth, in pixels


def _sample_photo() -> np.ndarray:
    return read_pixels(Path(__file__).with_name("photo.jpg"))


def match_close_up(folder: Path, device: str | None) -> MatchDemo:
    """Match the photo with a rotated close-up of it, and write both and the plot."""
    photo = _sample_photo()
    height, width = photo.shape[:2]
    truth = cv2.getRotationMatrix2D((width / 2, height / 2), ROTATION, ZOOM)
    close_up = cv2.warpAffine(photo, truth, (width, height), flags=cv2.INTER_CUBIC)
    with output(folder, [], job="demo") as out:
        out.claim(PHOTO_FILE, CLOSE_UP_FILE, PLOT_FILE)
        result = match(photo, close_up, device=device)
        write_pixels(out.stage(PHOTO_FILE), photo)
        write_pixels(out.stage(CLOSE_UP_FILE), close_up)
        plot_matches(photo, close_up, result, out.stage(PLOT_FILE, is_illustration=True))
    expected = result.points0 @ truth[:, :2].T + truth[:, 2]
    return MatchDemo(result, np.linalg.norm(expected - result.points1, axis=1))


def write_pieces(folder: Path) -> None:
    """Cut the photo into overlapping pieces, each a little rotated and noisy, and number them at random."""
    photo, rng = _sample_photo(), np.random.default_rng(0)
    with output(folder, [], job="demo") as out:
        for number, centre in enumerate(rng.permutation(_PIECE_CENTRES), 1):
            rotation = rng.uniform(-_MAX_PIECE_ROTATION, _MAX_PIECE_ROTATION) if number > 1 else 0
            matrix = cv2.getRotationMatrix2D(centre.tolist(), rotation, 1)
            matrix[:, 2] += np.divide(_PIECE_SIZE, 2) - centre
            piece = cv2.warpAffine(photo, matrix, _PIECE_SIZE, flags=cv2.INTER_CUBIC)
            noisy = np.rint(piece + rng.normal(0, _NOISE, piece.shape)).clip(0, 255).astype(np.uint8)
            write_pixels(out.stage(f"{number}.png"), noisy)
