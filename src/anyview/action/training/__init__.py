"""Training a classifier.

In: clips and options. Out: a clip cache and a model folder. May import `models`, `data` and `runs`.
"""
