"""Robust fitting and geometric verification.

In: `Matches` and two `View`s. Out: a `Fit`, and the `Evidence` for it. May import `refine` and `features`.
"""
