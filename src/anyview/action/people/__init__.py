"""Finding and following people: search -> pose networks -> follower -> tracker. Needs the people extra.

In: frames. Out: each frame's people, with boxes and 3-D joints. May import `media`.
"""
