from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anyview.action.options import Options
from anyview.cli.options import ActionModelFolder, Device, Fps, Json, Threshold
from anyview.cli.progress import showing_progress
from anyview.cli.terminal import FAILED, note, say, say_json
from anyview.errors import AnyviewError

if TYPE_CHECKING:
    from anyview.action import Event, Prediction, Segment


def _in_words(segment: "Segment", has_ended: bool = True) -> str:
    who = "" if segment.person is None else f"person {segment.person}  "
    share = "" if segment.label in ("nobody", "unknown") else f" ({segment.probability:.0%})"
    until = f"to {segment.end:8.1f} s" if has_ended else f"{'s on':13}"
    return f"{segment.start:8.1f} {until}  {who}{segment.label}{share}"


def _show_event(event: "Event", as_json: bool, with_starts: bool) -> None:
    if event.kind == "start" and not with_starts:
        return
    if not as_json:
        say(_in_words(event, has_ended=event.kind == "end"))
        return
    record = {name: getattr(event, name) for name in ("start", "end", "label", "probability", "person")}
    if with_starts:
        record |= {
            "kind": event.kind,
            "box": None if event.box is None else [round(float(edge), 1) for edge in event.box],
        }
    say_json(record)


def _show_result(video: str, result: "Prediction | AnyviewError", as_json: bool, is_alone: bool) -> None:
    if isinstance(result, AnyviewError):
        note(f"anyview: {result}")
    elif as_json:
        say_json({**asdict(result), "video": video})
    else:
        share = f" ({result.probabilities[result.label]:.0%})" if result.label in result.probabilities else ""
        say(f"{'' if is_alone else f'{video}: '}{result.label}{share}")
        if len(result.timeline) > 1:
            say(*map(_in_words, result.timeline))


def predict(
    model: ActionModelFolder,
    videos: Annotated[
        list[str], typer.Argument(help="Videos, folders of frames, saved tracks, or files of joints.")
    ],
    as_json: Json = False,
    overlay: Annotated[
        Path | None, typer.Option(help="Draw the result into this .mp4; numbered, for several videos.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write every timeline into this table.")] = None,
    follow: Annotated[
        bool,
        typer.Option(
            "--follow", help="Print each event as it ends. Takes a camera's number, a URL, - or a file."
        ),
    ] = False,
    starts: Annotated[
        bool, typer.Option("--starts", help="With --follow, also print each event as it starts.")
    ] = False,
    threshold: Threshold = None,
    window: Annotated[
        float | None, typer.Option(help="Seconds seen at once.", show_default="the training clips' median")
    ] = None,
    fps: Fps = Options.fps,
    device: Device = None,
) -> None:
    """Label clips, or give each person's timeline in long videos."""
    if follow and (overlay or len(videos) > 1):
        raise AnyviewError("--follow takes one source, and no --overlay")
    if starts and not follow:
        raise AnyviewError("--starts needs --follow")
    from anyview.workflows.actions.predicting import PredictionRequest, follow_source, predict_videos

    request = PredictionRequest(
        model=model, device=device, fps=fps, window=window, threshold=threshold, table=csv
    )
    if follow:
        follow_source(request, videos[0], partial(_show_event, as_json=as_json, with_starts=starts))
        return
    show = partial(_show_result, as_json=as_json, is_alone=len(videos) == 1)
    with showing_progress() as progress:
        failures = predict_videos(request, videos, overlay, show, progress)
    if failures:
        raise typer.Exit(FAILED)
