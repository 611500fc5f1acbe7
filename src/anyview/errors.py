"""The errors that input can cause."""

from importlib.util import find_spec


class AnyviewError(Exception):
    """Base of every error that input can cause. The message is one line and names the cause."""


def require(extra: str, *modules: str) -> None:
    """Say how to install an extra, if any of its modules is missing."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise AnyviewError(
            f'this needs {", ".join(missing)}: run pip install ".[{extra}]" in the anyview checkout'
        )
