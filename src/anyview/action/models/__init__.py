"""Classifiers, and their folders.

In: sampled frames or joints. Out: class scores. May import `data`, `nn` and `media`.
"""

from anyview.errors import require

require("torch", "torch")
