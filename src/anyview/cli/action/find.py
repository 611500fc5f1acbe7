from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from anyview.action.options import FIND_THRESHOLD, Options
from anyview.cli.options import Fps, Json
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import FAILED, note, say, say_json


def find(
    example: Annotated[str, typer.Argument(help="A clip of one person who does the action, or its tracks.")],
    videos: Annotated[list[str], typer.Argument(help="Videos, folders of frames, or saved tracks.")],
    as_json: Json = False,
    csv: Annotated[Path | None, typer.Option(help="Write the matches into this table.")] = None,
    threshold: Annotated[
        float, typer.Option(min=-1, max=1, help="The least score of a match.")
    ] = FIND_THRESHOLD,
    start: Annotated[
        float, typer.Option(min=0, help="The second at which the action starts in the example.")
    ] = 0,
    end: Annotated[
        float | None, typer.Option(min=0, help="The second at which it ends.", show_default="the last")
    ] = None,
    fps: Fps = Options.fps,
) -> None:
    """Find the moments that are like one example, from any camera. It needs no labels and no training."""
    from anyview.workflows.actions.finding import search_videos

    with showing_progress() as progress:
        moments, errors = search_videos(
            example, videos, start=start, end=end, threshold=threshold, fps=fps, table=csv, progress=progress
        )
    for error in errors:
        note(f"anyview: {error}")
    for one in moments:
        if as_json:
            say_json(asdict(one))
        else:
            say(f"{one.score:.2f} {one.start:8.1f} to {one.end:8.1f} s  person {one.person}  {one.video}")
    if errors:
        raise typer.Exit(FAILED)
    if not moments:
        note(f"Nothing scores {threshold:g} or more. A lower --threshold gives weaker matches.")
