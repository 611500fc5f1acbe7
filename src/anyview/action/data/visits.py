"""Doing one thing for each of many clips."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from anyview.action.data.clips import Clip
from anyview.errors import AnyviewError, NobodyError, SetupError

Result = TypeVar("Result")


def visit_clips(clips: Sequence[Clip], verb: str, visit: Callable[[Clip], Result]) -> list[Result | None]:
    """None for a clip that shows nobody. All are visited even if some fail, so that one run names those."""
    results: dict[Clip, Result] = {}
    problems, ordered = [], sorted(clips, key=lambda clip: (clip.path, clip.start))  # a video is read once
    for clip in track(
        ordered, verb, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ):
        try:
            results[clip] = visit(clip)
        except NobodyError:
            continue
        except SetupError:
            raise
        except AnyviewError as error:
            problems.append(str(error))
    if problems:
        causes = "; ".join(dict.fromkeys(problems))
        raise AnyviewError(f"{len(problems)} of {len(clips)} clips cannot be read: {causes}")
    return [results.get(clip) for clip in clips]
