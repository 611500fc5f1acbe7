"""Detecting and describing.

In: a `GreyImage`. Out: `Keypoints`, `Described` and `View`. Imports no other stage.
"""

import anyview


def __getattr__(name: str) -> object:
    if name == "Features":  # as released pickles name it
        return anyview.Features
    raise AttributeError(name)
