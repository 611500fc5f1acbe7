"""Where, and in what precision, the networks run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from anyview.errors import AnyviewError
from anyview.forks import is_forked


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
def _without_tf32() -> Iterator[None]:
    """Recent GPUs round convolutions to 10 bits unless told not to."""
    switches: Any = (
        (torch.backends.cudnn.conv, torch.backends.cuda.matmul) if torch.cuda.is_available() else ()  # type: ignore[attr-defined]
    )
    before = [switch.fp32_precision for switch in switches]
    try:
        for switch in switches:
            switch.fp32_precision = "ieee"
        yield
    finally:
        for switch, precision in zip(switches, before, strict=True):
            switch.fp32_precision = precision


@contextmanager
def full_precision_inference() -> Iterator[None]:
    """A caller's autocast must not reach pixel coordinates: half precision loses whole pixels."""
    if is_forked():
        torch.set_num_threads(1)
    with (
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
        _without_tf32(),
    ):
        yield
