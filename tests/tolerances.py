"""How closely descriptors can agree with those that were stored, or that another sampler gave."""

import cv2

# OpenCV 4 rounds the positions at which it samples to 32nds of a pixel, and OpenCV 5 does not.
SAMPLING_ERROR = 0.02 if cv2.__version__.startswith("4.") else 0.0
