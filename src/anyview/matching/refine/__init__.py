"""Aligning matches on the pixels, and growing more.

In: `Matches` and two `View`s. Out: subpixel `Matches`. May import `features`.
"""
