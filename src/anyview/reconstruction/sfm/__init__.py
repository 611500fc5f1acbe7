"""Sparse reconstruction through pycolmap: links -> mapper -> tracks -> checks -> georeference; and locate.

In: a `ViewGraph`. Out: models, and their files. May import every other part of `collection` but `run`.
"""
