"""The command line. Commands import their libraries only once they run, so that --help is quick.

In: arguments. Out: text and an exit status. May import anything.
"""

import atexit
import gc
import io
import logging
import os
import sys
import traceback
import warnings
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from anyview import __version__
from anyview.cli import action
from anyview.cli.demo import demo
from anyview.cli.descriptor.evaluate import evaluate
from anyview.cli.descriptor.export import export
from anyview.cli.descriptor.train import train
from anyview.cli.matching.dense import dense
from anyview.cli.matching.match import match
from anyview.cli.reconstruction import collect, densify, locate, orthophoto, reconstruct
from anyview.cli.registration import align, mosaic, stack, warp
from anyview.cli.terminal import FAILED, note, say, showing_log
from anyview.errors import AnyviewError, is_out_of_memory

_CLOSED_PIPE = 141  # as a shell reports SIGPIPE
_ALLOCATIONS_PER_COLLECTION = 20_000  # imports make many objects, and no garbage

app = typer.Typer(
    help="Computer vision that keeps working when the camera moves.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    match,
    dense,
    align,
    warp,
    stack,
    mosaic,
    collect,
    reconstruct,
    locate,
    densify,
    orthophoto,
    train,
    evaluate,
    export,
):
    app.command()(command)
app.add_typer(action.app, name="action")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        say(f"anyview {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version, and exit.")
    ] = False,
) -> None:
    """Declare the options that stand before a command."""


def _fail(cause: object) -> NoReturn:
    with suppress(OSError):
        note(f"anyview: {' '.join(str(cause).splitlines())}")
    sys.exit(FAILED)


def _run() -> None:
    try:
        app(prog_name="anyview")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # which Typer turns into 1, our "no overlap"
            raise stop.__context__ from None
        raise
    finally:
        sys.stdout.flush()


def _start_and_exit_quickly() -> None:
    """Starting and leaving Python is most of a short command's time."""
    # Otherwise OpenBLAS's threads spin for a tenth of a second as each copy of it is loaded.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)  # the last collection would walk every module for nothing


def main() -> None:
    _start_and_exit_quickly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the terminal cannot show
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file gets our one line
    try:
        with warnings.catch_warnings(), showing_log():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            _run()
    except AnyviewError as error:
        _fail(error)
    except OSError as error:
        # Or Python would try to write what is left again as it exits, and fail aloud.
        sys.stdout = None
        if isinstance(error, BrokenPipeError):
            sys.exit(_CLOSED_PIPE)
        _fail(f"{error.filename or 'the output cannot be written'}: {error.strerror or error}")
    except Exception as error:
        if is_out_of_memory(error):
            _fail("out of memory; try smaller input, or fewer workers")
        for line in traceback.format_exc().splitlines():  # a fault of ours must not pass for "no overlap"
            note(line)
        sys.exit(FAILED)
