"""Matching descriptors, and filtering by local consistency.

In: two `Described`. Out: `Matches`, each with an affine map. May import `features`.
"""
