"""Overlapping images joined into one: `linking` finds matches, `placing` a layout, and `drawing` blends.

In: images. Out: one image, and where each lies in it. It may import the rest of `registration`.
"""
