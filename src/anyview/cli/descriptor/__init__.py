"""`train`, `evaluate` and `export`: the commands about descriptor models.

In: arguments. Out: text and an exit status. May import anything.
"""
