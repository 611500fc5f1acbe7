"""Many frames brought onto one reference, and combined.

In: frames. Out: a folder of aligned frames. May import the rest of `registration`.
"""
