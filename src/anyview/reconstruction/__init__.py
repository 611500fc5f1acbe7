"""Many photos: pairs -> cache -> execute -> export and mapping, run by `run.py`. Needs the collections extra.

In: a folder. Out: hloc's files, COLMAP's models and a `Collection`. May import `matching` and all below it.
"""

import zlib  # noqa: F401  (pycolmap 4.2.1 makes later PNG writes hang unless zlib came first)
