"""Arrays and torch tensors, told apart without importing torch."""

import sys
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor
else:

    class Tensor(Protocol):
        """Stands for `torch.Tensor` in annotations."""


def is_tensor(source: object) -> TypeGuard[Tensor]:
    """Nothing can be a tensor until somebody has imported torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.Tensor)


def is_array(source: object) -> TypeGuard[np.ndarray | Tensor]:
    return isinstance(source, np.ndarray) or is_tensor(source)


def as_array(source: Any) -> np.ndarray:
    """The same values in NumPy, which has no bfloat16 or float8."""
    if not is_tensor(source):
        return np.asarray(source)
    tensor = source.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return tensor.numpy()
