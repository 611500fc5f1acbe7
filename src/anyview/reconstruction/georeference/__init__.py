"""Putting a model on the map, by GPS and ground control points.

`fit` runs the stages. `up` lists the hints at the vertical, and `similarity` weighs them against surveyed
positions. `gps` judges the fixes and finds the flights. `control_points` reads a list, `marks` triangulates
its points, `contradictions` puts right or refuses a list that cannot be meant as written, and `control` finds
its blunders. `adjustment` is the bundle adjustment that holds all of them.
"""
