"""Which images of a set overlap, and where. Mosaics, collections and `locate` all ask `build_view_graph`.

In: images, a pair selector, a store and an executor. Out: a `ViewGraph`. May import `matching` and all
below it. Only `Processes` and `Dask` need an extra.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from anyview.viewgraph.build import build_view_graph
    from anyview.viewgraph.executors import Dask, Processes, Serial
    from anyview.viewgraph.graph import ViewGraph
    from anyview.viewgraph.pairs.selectors import AllPairs, Listed, Retrieval, Screening, Sequential
    from anyview.viewgraph.store.folder import FolderStore
    from anyview.viewgraph.store.memory import MemoryStore
    from anyview.viewgraph.verification import TwoViewVerifier

__all__ = [
    "AllPairs",
    "Dask",
    "FolderStore",
    "Listed",
    "MemoryStore",
    "Processes",
    "Retrieval",
    "Screening",
    "Sequential",
    "Serial",
    "TwoViewVerifier",
    "ViewGraph",
    "build_view_graph",
]
# Imported on first use, so that workers can be started before the matcher is loaded.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    [],
    {
        "build": ["build_view_graph"],
        "executors": ["Dask", "Processes", "Serial"],
        "graph": ["ViewGraph"],
        "pairs.selectors": ["AllPairs", "Listed", "Retrieval", "Screening", "Sequential"],
        "store.folder": ["FolderStore"],
        "store.memory": ["MemoryStore"],
        "verification": ["TwoViewVerifier"],
    },
)
