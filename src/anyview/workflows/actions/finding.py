"""A search by example, with its table."""

from collections.abc import Sequence
from pathlib import Path

from anyview.action.search import Moment, Search, best_first
from anyview.errors import AnyviewError, SetupError, WriteError
from anyview.media.tables import writing_table
from anyview.output import output
from anyview.progress import Listener
from anyview.workflows.actions.predicting import TABLE_SUFFIXES, files_of


def search_videos(
    example: str,
    videos: Sequence[str],
    *,
    start: float,
    end: float | None,
    threshold: float,
    fps: float,
    table: Path | None,
    progress: Listener | None = None,
) -> tuple[list[Moment], list[AnyviewError]]:
    """Return the matches, best first, and the errors of the videos that could not be read.

    The table holds the videos that could. If none could, it is not written.
    """
    with output(None, files_of([example, *videos]), job="find") as out:
        staged = out.named(table, replaces_any_file=table.suffix.lower() in TABLE_SUFFIXES) if table else None
        search, found, errors = Search(example, start, end, threshold, fps), [], []
        for index, video in enumerate(videos):
            try:
                found += search.moments(video, index, progress)
            except (SetupError, WriteError):
                raise
            except AnyviewError as error:
                errors.append(error)
        found = best_first(found)
        if staged and len(errors) < len(videos):
            with writing_table(staged) as write:
                write(["path", "person", "start", "end", "score"])
                for moment in found:
                    write([moment.video, moment.person, moment.start, moment.end, round(moment.score, 4)])
    return found, errors
