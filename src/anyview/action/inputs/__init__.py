"""A classifier for each kind of input: pixels, poses from video, and files of joints.

In: frames or a person's track. Out: class scores. May import `tracks`, `data`, `nn` and `media`.
"""

from anyview.errors import require

require("torch", "torch")
