"""Other tools' files and pixel frames.

In: a `ViewGraph`. Out: hloc's files. May import `cache` and `graph`.
"""
