"""Finding and following people: search -> pose networks -> tracker. Needs the people extra.

In: frames. Out: each moment's people, with boxes and 3-D joints. May import `media`.
"""
