"""One image's depth map.

`sweep` gives rough depth from several images at once. `rectification` and `matching` give the fine depth that
one pair sees, and `maps` merges them all.
"""
