"""Where, and in what precision, the networks run."""

from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def full_precision_inference() -> Iterator[None]:
    """A caller's autocast must not reach pixel coordinates: half precision loses whole pixels."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield
