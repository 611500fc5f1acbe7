"""The work done so far, safe against a kill.

In: features and matches, under their keys. Out: the same. Imports no other part of `collection`.
"""
