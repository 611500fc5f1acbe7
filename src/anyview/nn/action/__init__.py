"""Video and skeleton networks, and their view layers.

In: clips or joints. Out: logits. May import `group`.
"""
