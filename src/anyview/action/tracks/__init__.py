"""What is done with people once they are followed: their files, their cache, and samples of them.

In: sightings. Out: tracks.json, tracks.csv, `Tracks` and landmarks. May import `people` and `data`.
"""
