"""Many images: hloc's files and COLMAP's models, run by `run.py`; and what is made of a model.

In: a folder or a video. Out: a folder of results and a `Collection`. `locate`, `stereo` and `orthophoto`
start from such a folder. Needs the collections extra. May import `viewgraph` and all below it.
"""

import zlib  # noqa: F401  (pycolmap 4.2.1 makes later PNG writes hang unless zlib came first)
