"""Sparse reconstruction through pycolmap: links -> mapper -> tracks -> checks -> georeference; and locate.

In: a `Graph`. Out: models, and their files. May import every other part of `collection` but `run`.
"""

import zlib  # noqa: F401  (pycolmap 4.2.1 makes later PNG writes hang unless zlib came first)
