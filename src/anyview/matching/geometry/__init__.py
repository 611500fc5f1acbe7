"""Robust fitting of a homography or a fundamental matrix.

In: `Matches` and two `View`s. Out: a `Fit`, and what was `Found` on the way.
May import `refine` and `features`.
"""
