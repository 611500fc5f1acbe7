"""Pictures with known geometry."""

import cv2
import numpy as np


def similarity(picture, degrees, zoom):
    """The 3x3 that rotates a picture anticlockwise on screen, and enlarges it, about its centre."""
    height, width = picture.shape[:2]
    return np.vstack([cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, zoom), [0, 0, 1]])


def warped(picture, homography):
    """Rendered at three times the size and then shrunk, so that squeezed parts do not alias."""
    height, width = picture.shape[:2]
    triple = np.array([[3, 0, 1], [0, 3, 1], [0, 0, 1]])
    large = cv2.warpPerspective(picture, triple @ homography, (3 * width, 3 * height), flags=cv2.INTER_CUBIC)
    return cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA)


def transfer(homography, points):
    there = np.column_stack([points, np.ones(len(points))]) @ homography.T
    return there[:, :2] / there[:, 2:]


def degrees_apart(a, b):
    return np.abs((a - b + 180) % 360 - 180)
