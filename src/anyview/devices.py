"""Choosing where the networks run."""

import torch

from anyview.errors import AnyviewError


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or a GPU when there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu"] + ["cuda"] * torch.cuda.is_available()
    usable += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if str(name) not in usable:
        raise AnyviewError(f"device {str(name)!r} is not available; choose from {', '.join(usable)}")
    return torch.device(name)
