"""Overlapping pictures joined into one: links -> layout -> blend.

In: pictures. Out: one raster, and where each lies in it. May import the rest of `registration`.
"""
