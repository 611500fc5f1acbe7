"""Sparse reconstruction, through pycolmap.

In: a `Graph`. Out: database.db and sparse models. May import `export`, `cache` and `graph`.
"""
