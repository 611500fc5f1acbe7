from pathlib import Path
from typing import Annotated

import typer

from anyview.action.options import Options
from anyview.cli.options import Fps, Json
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import say, say_json


def track(
    video: Annotated[str, typer.Argument(help="A video, a folder of frames, or a URL.")],
    out: Annotated[Path, typer.Option(help="Folder for tracks.json, tracks.csv and tracks.mp4.")],
    as_json: Json = False,
    overlay: Annotated[bool, typer.Option(help="Draw the people on a copy of the video.")] = True,
    fps: Fps = Options.fps,
) -> None:
    """Find and follow each person, and write their boxes and 3-D joints."""
    from anyview.workflows.actions.tracking import track_into

    with showing_progress() as progress:
        people = track_into(video, out, with_overlay=overlay, fps=fps, progress=progress)
    if as_json:
        say_json({"people": people})
        return
    for one in people:
        say(f"{one['start']:8.1f} to {one['end']:8.1f} s  person {one['id']}")
    say(f"Wrote {out}" if people else f"Nobody appears. Wrote {out}")
