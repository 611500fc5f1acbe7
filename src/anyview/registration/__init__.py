"""Image registration: correspondences, a global transform, direct refinement and a warp; stacks and mosaics.

In: images. Out: alignments and warped images. It may import `viewgraph`, `matching` and all below them.
"""
