"""Overlapping images joined into one: links, a layout by bundle adjustment, a canvas, and blending.

In: images. Out: one image, and where each lies in it. It may import the rest of `registration`.
"""
