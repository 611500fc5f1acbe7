"""The errors that input can cause."""

from importlib.util import find_spec


class AnyviewError(Exception):
    """The base of every error that input can cause. Its message names the file and the cause.

    Examples:
        >>> try:
        ...     anyview.match("a.jpg", "missing.jpg")
        ... except anyview.AnyviewError as error:
        ...     print(error)
    """


class WriteError(AnyviewError):
    """A result cannot be written, or may not be. It is never the fault of one image among many."""

    @classmethod
    def from_os_error(cls, path: object, error: OSError) -> "WriteError":
        return cls(f"{path}: cannot be written ({error.strerror or error})")


class NewerFormatError(AnyviewError):
    """A later release wrote the file, so it must be neither read nor taken for damaged."""


class SetupError(AnyviewError):
    """Something that is needed whatever the input, such as an extra, is missing."""


class NobodyError(AnyviewError):
    """A clip shows no person."""


def is_out_of_memory(error: Exception) -> bool:
    """torch and OpenCV have no type of their own for it on a CPU."""
    words = "can't allocate memory", "out of memory", "Insufficient memory", "bad_alloc"
    return isinstance(error, MemoryError) or any(part in str(error) for part in words)


def require(extra: str, *modules: str) -> None:
    """Say how to install an extra, if any of its modules is missing."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise SetupError(
            f'this needs {", ".join(missing)}: run pip install ".[{extra}]" in the anyview checkout'
        )
