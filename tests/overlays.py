"""Things that move with the camera. Each takes a grey picture, and draws on a copy of it."""

import cv2
import numpy as np
from skimage import data


def lettering(picture, places, size, opacity):
    ink = picture.copy()
    for place in places:
        for level, weight in ((0, 5), (255, 2)):
            cv2.putText(ink, "GATE 7 2031-08-19", place, cv2.FONT_HERSHEY_DUPLEX, size, level, weight)
    return cv2.addWeighted(ink, opacity, picture, 1 - opacity, 0)


def caption(picture):
    return lettering(picture, [(8, 28), (8, len(picture) - 10)], 0.9, 1)


def watermark(picture):
    return lettering(picture, [(x, y) for x in (10, 250) for y in range(50, len(picture), 110)], 0.65, 0.6)


def logo(picture):
    stamped = picture.copy()
    stamped[-130:-10, -130:-10] = cv2.resize(
        data.astronaut()[..., 1], (120, 120), interpolation=cv2.INTER_AREA
    )
    return stamped


def dashboard(picture):
    return np.vstack([picture[:-130], data.grass()[:130, : picture.shape[1]]])


def dust(picture):
    dusty = picture.copy()
    for x, y, radius in (
        np.random.default_rng(0).integers((0, 0, 1), (*picture.shape[::-1], 4), (150, 3)).tolist()
    ):
        cv2.circle(dusty, (x, y), radius, 255 * (radius == 1), -1)
    return dusty


def frame(picture):
    framed = data.gravel()[: len(picture), : picture.shape[1]].copy()
    framed[28:-28, 28:-28] = picture[28:-28, 28:-28]
    return framed


def thin_border(picture):
    return np.pad(picture[5:-5, 5:-5], 5)


OVERLAYS = caption, watermark, logo, dashboard, dust, frame
