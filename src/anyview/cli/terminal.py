"""The one place that prints. Names and cells can hold a terminal's escape codes, so all text is escaped."""

import json
import logging
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

NO_OVERLAP = 1  # the exit status when the images do not fit together
FAILED = 2  # the exit status for bad input or a failed write
_MAX_REPEATS = 3  # of one cause, each on a line of its own

# Control characters, line separators, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """The text on one line, with each control character spelled out as Python would."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(*lines: object) -> None:
    """Print lines of a result, on standard output."""
    print(*map(printable, lines), sep="\n", flush=True)


def say_json(result: object) -> None:
    """Print a result as one line of JSON. NumPy's arrays become lists."""
    say(json.dumps(result, default=lambda array: array.tolist()))


def note(line: object) -> None:
    """Print progress, a warning or an error, on standard error."""
    print(printable(line), file=sys.stderr, flush=True)


def report_problems(left_out: Mapping[str, str], warnings: Iterable[str]) -> None:
    """Print why each image was left out. Many that share one cause get one line."""
    names_of_cause = defaultdict(list)
    for name, why in left_out.items():
        names_of_cause[why].append(name)
    for why, names in names_of_cause.items():
        for line in names if len(names) <= _MAX_REPEATS else [", ".join(names)]:
            note(f"left out {line}: {why}")
    for warning in warnings:
        note(f"warning: {warning}")


@contextmanager
def without_native_output() -> Iterator[None]:
    """Discard what native libraries and workers write to the terminal, and keep Python's own streams.

    Ceres, CHOLMOD, libjpeg and libtiff print warnings that no setting turns off and no user can act on.
    """
    with ExitStack() as stack:
        nowhere = stack.enter_context(open(os.devnull, "wb"))  # noqa: PTH123
        for stream, original, redirect in (
            (sys.stdout, sys.__stdout__, redirect_stdout),
            (sys.stderr, sys.__stderr__, redirect_stderr),
        ):
            if stream is not original or original is None:  # A host program has taken the stream over.
                continue
            original.flush()
            kept = stack.enter_context(
                os.fdopen(os.dup(original.fileno()), "w", 1, original.encoding, original.errors)
            )
            stack.callback(os.dup2, kept.fileno(), original.fileno())
            os.dup2(nowhere.fileno(), original.fileno())
            stack.enter_context(redirect(kept))
        yield


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"{'warning: ' if record.levelno >= logging.WARNING else ''}{record.getMessage()}")


@contextmanager
def showing_log() -> Iterator[None]:
    """Show the library's notes and warnings on standard error."""
    logger, handler = logging.getLogger("anyview"), _Handler()
    level, propagates = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # some dependencies give the root logger a handler of their own
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagates
