import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anyview import action
from anyview.action.options import Options
from anyview.cli.options import ActionModelFolder, Device, Fps, Json
from anyview.cli.output import FAILED
from anyview.cli.progress import showing_seconds
from anyview.errors import AnyviewError, SetupError
from anyview.storage import refuse_overwriting

if TYPE_CHECKING:
    from anyview.action import ActionModel, Prediction, Segment


def _in_words(segment: "Segment") -> str:
    who = "" if segment.person is None else f"person {segment.person}  "
    sureness = "" if segment.label in ("nobody", "unknown") else f" ({segment.probability:.0%})"
    return f"{segment.start:8.1f} to {segment.end:8.1f} s  {who}{segment.label}{sureness}"


def _events(model: "ActionModel", address: str, fps: float, window: float | None) -> Iterator["Segment"]:
    from anyview.action.prediction import spans_of
    from anyview.action.timelines import Timeline
    from anyview.media.video import Live

    is_live = not Path(address).is_file() and (address.isdecimal() or address == "-" or "://" in address)
    timeline = Timeline(model.labels, model._card.multi_label)
    try:
        with suppress(KeyboardInterrupt):  # the usual way to stop
            for span in spans_of(
                model, Live(address) if is_live else address, fps, window or model._card.clip_seconds
            ):
                yield from timeline.extend(span)
    except AnyviewError:
        yield from timeline.unfinished()
        raise
    yield from timeline.unfinished()


def _prediction(
    model: "ActionModel", video: str, fps: float, window: float | None, overlay: Path | None
) -> "Prediction":
    from anyview.action.people.records import recording
    from anyview.action.prediction import prediction_of
    from anyview.media.video import stream_frames

    with recording() as record:
        with showing_seconds(video) as reached:
            result = prediction_of(model, video, fps, window, record.add if overlay else len, reached)
        if overlay:
            from anyview.report.people import write_overlay

            write_overlay(overlay, stream_frames(video, None, fps), record, result.timeline)
    return result


def _overlays(overlay: Path | None, videos: list[str]) -> list[Path | None]:
    if overlay is None:
        return [None] * len(videos)
    if overlay.suffix.lower() != ".mp4":
        raise AnyviewError(f"{overlay}: an overlay's name must end in .mp4")
    return (
        [overlay]
        if len(videos) == 1
        else [overlay.with_stem(f"{overlay.stem}-{n + 1}") for n in range(len(videos))]
    )


def _show(video: str, result: "Prediction", as_json: bool, is_alone: bool) -> None:
    if as_json:
        print(json.dumps({**asdict(result), "video": video}), flush=True)
        return
    sureness = f" ({result.probabilities[result.label]:.0%})" if result.label in result.probabilities else ""
    print(f"{'' if is_alone else f'{video}: '}{result.label}{sureness}")
    for segment in result.timeline if len(result.timeline) > 1 else []:
        print(_in_words(segment))


def _list(
    write: Callable[[Iterable[object]], object] | None, video: str, segments: Iterable["Segment"]
) -> None:
    for one in segments:
        if write:
            write([video, one.person, one.start, one.end, one.label, round(one.probability, 4)])


def predict(
    model: ActionModelFolder,
    videos: Annotated[list[str], typer.Argument(help="Videos, folders of frames, or files of joints.")],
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
    window: Annotated[
        float | None, typer.Option(help="Seconds seen at once.", show_default="the training clips' median")
    ] = None,
    fps: Fps = Options.fps,
    device: Device = None,
) -> None:
    """Label clips, or give each person's timeline in long videos."""
    from anyview.media.tables import writing_table

    if follow and (overlay or len(videos) > 1):
        raise AnyviewError("--follow takes one source, and no --overlay")
    overlays, failures = _overlays(overlay, videos), 0
    refuse_overwriting([csv, *overlays], [*videos, *model.glob("*")])
    loaded = action.load_model(model, device=device)
    with writing_table(csv) if csv else nullcontext() as write:
        if write:
            write(["path", "person", "start", "end", "label", "probability"])
        for video, film in zip(videos, overlays, strict=True):
            try:
                for segment in _events(loaded, video, fps, window) if follow else ():
                    print(json.dumps(asdict(segment)) if as_json else _in_words(segment), flush=True)
                    _list(write, video.rpartition("@")[2], [segment])
                if not follow:
                    _show(
                        video,
                        result := _prediction(loaded, video, fps, window, film),
                        as_json,
                        len(videos) == 1,
                    )
                    _list(write, video, result.timeline)
            except AnyviewError as error:
                if isinstance(error, SetupError) or (len(videos) == 1 and not follow):
                    raise
                print("anyview:", error, file=sys.stderr)  # and what the others gave is kept
                failures += 1
    if failures:
        raise typer.Exit(FAILED)
