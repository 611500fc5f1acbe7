"""A digital surface model (DSM) and a true orthophoto, made a tile at a time.

`run` drives the stages on a `grid`. `overview` holds the whole site at a coarse scale, and `exposure` evens
the images there. `surface` grids the points of a tile, `visibility` finds what each camera sees of them, and
`rendering` blends the images.
"""
