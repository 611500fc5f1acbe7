"""Training pairs without labels.

In: photos. Out: batches of simulated views with known correspondences. May import `matching` and below.
"""
