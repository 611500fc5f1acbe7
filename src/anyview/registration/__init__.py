"""Bringing pictures into one frame: matches -> transform -> polish -> warp; and stacks and mosaics of them.

In: rasters. Out: alignments, and warped rasters. May import `matching` and all below it.
"""
