"""Reading pictures at other places, scales and rotations.

In: pictures and points. Out: pyramids, patches and warped copies. Imports only torch.
"""
