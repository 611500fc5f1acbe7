"""Which pairs to try.

In: the graph so far, or a user's list. Out: pairs, handed to a `PairMatcher` in one round or several.
"""
