"""Where, and in what precision, the networks run. Only a GPU, or a network of torch's, imports torch."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from anyview.errors import AnyviewError, require
from anyview.forks import ForkSafeLock, is_forked

if TYPE_CHECKING:
    import torch
    from torch import device as TorchDevice
else:

    class TorchDevice:
        """Stands for `torch.device` in annotations."""


Device: TypeAlias = str | TorchDevice
_generator_lock = ForkSafeLock()  # torch has one generator for the process
_precision_lock = ForkSafeLock()
_saved_precisions: list[list[str]] = []  # a stack for all threads, with the caller's values at the bottom


@cache
def _has_gpu_driver() -> bool:
    """Whether NVIDIA's or AMD's driver is installed. Importing torch to ask would cost two seconds."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()
    return True


def device_name(device: Device | None) -> str:
    """The device as "cpu", "cuda" or "cuda:N". The default is a GPU, if torch is there and finds one."""
    if str(device) == "cpu":
        return "cpu"
    if device is None and not (find_spec("torch") and ("torch" in sys.modules or _has_gpu_driver())):
        return "cpu"
    if not str(device or "cuda").startswith("cuda"):
        raise AnyviewError(f"device {str(device)!r} is not available; choose from cpu, cuda and cuda:N")
    require("torch", "torch")
    import torch

    usable = ["cpu"] + ["cuda"] * torch.cuda.is_available()
    if device is None:
        return usable[-1]
    usable += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if str(device) not in usable:
        raise AnyviewError(f"device {str(device)!r} is not available; choose from {', '.join(usable)}")
    return str(device)


def choose_device(device: Device | None) -> "torch.device":
    """`device_name`, for code that runs on torch."""
    import torch

    return torch.device(device_name(device))


@contextmanager
def _without_tf32() -> Iterator[None]:
    """Recent GPUs round convolutions to 10 bits unless told not to.

    The switches belong to the process, so only the last of overlapping calls puts the caller's values back.
    """
    import torch

    switches: Any = (
        (torch.backends.cudnn.conv, torch.backends.cuda.matmul) if torch.cuda.is_available() else ()  # type: ignore[attr-defined]
    )
    with _precision_lock:
        _saved_precisions.append([switch.fp32_precision for switch in switches])
        for switch in switches:
            switch.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _precision_lock:
            for switch, precision in zip(switches, _saved_precisions.pop(), strict=True):
                switch.fp32_precision = precision


def use_one_thread_if_forked() -> None:
    """A forked child would wait for ever on the OpenMP threads that only its parent has."""
    import torch

    if is_forked():
        torch.set_num_threads(1)


@contextmanager
def building_modules() -> Iterator[None]:
    """Building a module draws random weights, which must not move the caller's generator."""
    import torch

    use_one_thread_if_forked()
    with _generator_lock, torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        yield


@contextmanager
def full_precision_inference() -> Iterator[None]:
    """A caller's autocast must not reach pixel coordinates: half precision loses whole pixels."""
    import torch

    use_one_thread_if_forked()
    with (
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
        _without_tf32(),
    ):
        yield
