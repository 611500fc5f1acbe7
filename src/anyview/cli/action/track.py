import json
from pathlib import Path
from typing import Annotated

import typer

from anyview.action.options import Options
from anyview.cli.options import Fps, Json
from anyview.cli.progress import showing_seconds
from anyview.storage import own_record, refuse_foreign, refuse_overwriting

_FILES = "tracks.json", "tracks.csv", "tracks.mp4"


def track(
    video: Annotated[Path, typer.Argument(help="A video, or a folder of frames.")],
    out: Annotated[Path, typer.Option(help=f"Folder for {', '.join(_FILES)}.")],
    as_json: Json = False,
    overlay: Annotated[bool, typer.Option(help="Draw the people on a copy of the video.")] = True,
    fps: Fps = Options.fps,
) -> None:
    """Find and follow each person, and write their boxes and 3-D joints."""
    from anyview.action.people.records import FORMAT, recording, write_tracks
    from anyview.action.people.tracks import track_people
    from anyview.media.video import stream_frames
    from anyview.report.people import write_overlay

    summary, table, film = files = [out / name for name in _FILES]
    refuse_overwriting(files, [video])
    if not own_record(summary, FORMAT):
        refuse_foreign(out, _FILES)
    with recording() as record:
        with showing_seconds(video) as reached:
            for moment in track_people(stream_frames(video, None, fps)):
                record.add(moment.people)
                reached(moment.end)
        write_tracks(record, summary, table)
        if overlay:
            write_overlay(film, stream_frames(video, None, fps), record)
        people = record.people()
    if as_json:
        print(json.dumps({"people": people}))
        return
    for one in people:
        print(f"{one['start']:8.1f} to {one['end']:8.1f} s  person {one['id']}")
    print(f"Wrote {out}" if people else f"Nobody appears. Wrote {out}")
