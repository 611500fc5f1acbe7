"""Doing one thing for each of many clips."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from anyview.action.data.clips import Clip
from anyview.errors import AnyviewError, NobodyError, SetupError, WriteError
from anyview.progress import Listener, metered

Result = TypeVar("Result")


def visit_clips(
    clips: Sequence[Clip], visit: Callable[[Clip], Result], progress: Listener | None, stage: str
) -> list[Result | None]:
    """Each clip's result, or None if it shows nobody. One error names all the clips that cannot be read."""
    results: dict[Clip, Result] = {}
    problems, ordered = [], sorted(clips, key=lambda clip: (clip.path, clip.start))  # a video is read once
    for clip in metered(ordered, progress, stage):
        try:
            results[clip] = visit(clip)
        except NobodyError:
            continue
        except (SetupError, WriteError):
            raise
        except AnyviewError as error:
            problems.append(str(error))
    if problems:
        causes = "; ".join(dict.fromkeys(problems))
        raise AnyviewError(f"{len(problems)} of {len(clips)} clips cannot be read: {causes}")
    return [results.get(clip) for clip in clips]
