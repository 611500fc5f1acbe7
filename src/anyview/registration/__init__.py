"""Bringing pictures into one frame.

In: pixels and their matches. Out: warped pixels. May import `matching` and all below it.
"""
