"""A correspondence for every pixel.

In: two pictures. Out: a `DenseResult`. May import the rest of `matching`.
"""
