"""Predictions, with their table and overlays."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from anyview.action.live import follow_events
from anyview.action.models.model import ActionModel, load_model, model_files
from anyview.action.people.records import recording
from anyview.action.prediction import Prediction, prediction_of
from anyview.action.timelines import Segment
from anyview.errors import AnyviewError, SetupError, WriteError
from anyview.media.tables import table_row
from anyview.media.video import Live, stream_frames
from anyview.output import Output, growing_file, output
from anyview.progress import Listener, counting_seconds

_HEADER = table_row(["path", "person", "start", "end", "label", "probability"])
# In `--csv *.mp4` the option takes the first video for its value, so another name replaces only our own file.
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True, kw_only=True)
class PredictionRequest:
    model: Path
    device: str | None
    fps: float
    window: float | None  # seconds
    table: Path | None


def _row(video: str, segment: Segment) -> bytes:
    return table_row(
        [video, segment.person, segment.start, segment.end, segment.label, round(segment.probability, 4)]
    )


def _staged_overlays(out: Output, overlay: Path, count: int) -> list[Path]:
    if overlay.suffix.lower() != ".mp4":
        raise AnyviewError(f"{overlay}: an overlay's name must end in .mp4")
    if count == 1:
        return [out.named(overlay, replaces_any_file=False, is_illustration=True)]
    return out.numbered_illustrations(overlay, count)


def _predict(
    model: ActionModel,
    video: str,
    request: PredictionRequest,
    overlay: Path | None,
    progress: Listener | None,
) -> Prediction:
    note_time = counting_seconds(progress, "seconds watched")
    if overlay is None:
        return prediction_of(model, video, request.fps, request.window, note_time=note_time)
    from anyview.report.people import write_overlay

    with recording(overlay.parent) as record:
        prediction = prediction_of(model, video, request.fps, request.window, record.add, note_time)
        write_overlay(overlay, stream_frames(video, None, request.fps), record, prediction.timeline)
    return prediction


def predict_videos(
    request: PredictionRequest,
    videos: Sequence[str],
    overlay: Path | None,
    on_result: Callable[[str, Prediction | AnyviewError], object],
    progress: Listener | None = None,
) -> int:
    """Label each video, and return how many could not be read. `on_result` hears of each as it is done.

    The files hold the videos that could be read. If none could, nothing is written.
    """
    with output(None, [*videos, *model_files(request.model)], job="predict") as out:
        table, overlays = None, []
        if request.table:
            table = out.named(
                request.table, replaces_any_file=request.table.suffix.lower() in _TABLE_SUFFIXES
            )
        if overlay:
            overlays = _staged_overlays(out, overlay, len(videos))
        model, rows, failures = load_model(request.model, device=request.device), [_HEADER], 0
        for index, video in enumerate(videos):
            staged = overlays[index] if overlays else None
            try:
                prediction = _predict(model, video, request, staged, progress)
            except (SetupError, WriteError):
                raise
            except AnyviewError as error:
                if staged:
                    staged.unlink(missing_ok=True)
                on_result(video, error)
                failures += 1
            else:
                on_result(video, prediction)
                rows += (_row(video, segment) for segment in prediction.timeline)
        if table and failures < len(videos):
            try:
                table.write_bytes(b"".join(rows))
            except OSError as error:  # or the last overlay would be blamed
                raise WriteError.from_os_error(request.table, error) from error
    return failures


def follow_source(request: PredictionRequest, address: str, on_event: Callable[[Segment], object]) -> None:
    """Follow a camera's number, a URL, "-" or a file. `on_event` hears of an event once it is stored."""
    is_live = not Path(address).is_file() and (address.isdecimal() or address == "-" or "://" in address)
    name = address.rpartition("@")[2] if is_live else address  # never the password
    with ExitStack() as files:
        add_row = None
        if table := request.table:
            if not is_live and table.is_file() and table.suffix.lower() not in _TABLE_SUFFIXES:
                raise WriteError(f"{table}: would be overwritten, and is not named as a table; use a .csv")
            inputs = [address, *model_files(request.model)]
            add_row = files.enter_context(growing_file(table, inputs, _HEADER, continues=is_live))
        model = load_model(request.model, device=request.device)
        for event in follow_events(model, Live(address) if is_live else address, request.fps, request.window):
            if add_row:
                add_row(_row(name, event))
            on_event(event)
