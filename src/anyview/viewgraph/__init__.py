"""Describing and matching on local cores or on Dask.

In: settings and names. Out: a filled cache and `ViewGraph`. May import `pairs`, `cache` and `graph`.
"""
