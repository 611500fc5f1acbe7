"""Reading patches of any size and shape from an image.

In: grey pixels, points and affine frames. Out: samples. Imports no other stage.
"""
