"""Other tools' files and pixel frames.

In: a `Graph`. Out: hloc's files. May import `cache` and `graph`.
"""
