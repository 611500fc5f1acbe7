"""Transforms of the plane, and their fit to matched points. Nothing here reads a pixel.

Points are (x, y), with the centre of the top-left pixel at (0, 0).
"""
