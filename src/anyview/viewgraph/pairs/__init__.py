"""Which pairs to try.

In: a count of photos, their descriptors or a user's list. Out: pairs. Imports no other part of `collection`.
"""
