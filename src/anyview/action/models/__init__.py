"""Trained models, and their files.

In: a model's folder. Out: verdicts on clips, and ONNX. May import `inputs`, `nn` and `media`.
"""

from anyview.errors import require

require("torch", "torch")
