"""Predictions, with their table and overlays."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from anyview.action.data.clips import tracks_table
from anyview.action.live import Event, follow
from anyview.action.models.model import ActionModel, ModelSource, as_model, model_files
from anyview.action.prediction import Prediction, prediction_of
from anyview.action.timelines import Segment
from anyview.action.tracks.files import recording
from anyview.action.tracks.results import PeopleSource, Tracks, saved_frames
from anyview.errors import AnyviewError, SetupError, WriteError
from anyview.media.tables import table_row
from anyview.media.video import DEFAULT_FPS, is_live_address, stream_frames, without_password
from anyview.output import Output, growing_file, output
from anyview.progress import Listener, counting_seconds
from anyview.workflows.actions.tracking import can_read_twice

_HEADER = table_row(["path", "person", "start", "end", "label", "probability"])
# In `--csv *.mp4` the option takes the first video for its value, so another name replaces only our own file.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True, kw_only=True)
class PredictionRequest:
    model: Path
    device: str | None
    fps: float
    window: float | None  # seconds
    threshold: float | None
    table: Path | None


def files_of(videos: Sequence[str]) -> list[Path]:
    """The paths that a run on these videos reads. Saved tracks have a table, which ours must not replace."""
    return [path for video in videos for path in (Path(video), tracks_table(Path(video))) if path]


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
    video: PeopleSource,
    fps: float,
    window: float | None,
    overlay: Path | None,
    progress: Listener | None,
) -> Prediction:
    note_time = counting_seconds(progress, "seconds watched")
    if overlay is None:
        return prediction_of(model, video, fps, window, note_time=note_time)
    if isinstance(video, Tracks) or saved_frames(video) is not None or not can_read_twice(video):
        raise AnyviewError("an overlay needs a video that can be read twice, and not tracks or a stream")
    from anyview.report.people import write_overlay

    with recording(overlay.parent) as record:
        prediction = prediction_of(model, video, fps, window, record.add, note_time)
        write_overlay(overlay, stream_frames(video, None, fps), record, prediction.timeline)
    return prediction


def predict(
    model: ModelSource,
    video: PeopleSource,
    *,
    fps: float = DEFAULT_FPS,
    window: float | None = None,
    threshold: float | None = None,
    overlay: str | os.PathLike[str] | None = None,
    progress: Listener | None = None,
) -> Prediction:
    """Label a clip, or give each person's timeline in a long video. Files are streamed.

    Args:
        model: A model, or its folder.
        video: A video file, a folder of frames, an array or tensor (T, H, W, C), or any iterable of RGB
            frames. A pose model also takes `Tracks`, or their folder. A skeleton model takes (T, joints, 3),
            or a file of it.
        fps: The rate of frames that carry no times, in frames a second.
        window: The timeline's window in seconds. By default, the median length of the training clips.
        threshold: The probability, from 0 to 1, under which an action is `unknown`. By default, the model's.
        overlay: An .mp4 file in which to draw the result.
        progress: Is called with a `Progress` as the seconds of video go by. Its `total` is None.

    Returns:
        The label, the probabilities and the timeline.

    Raises:
        AnyviewError: The model or the video cannot be read, or an argument is not valid.

    Examples:
        >>> prediction = action.predict("model", "clip.mp4")
        >>> prediction.label
        'wave'
    """
    loaded = as_model(model, threshold)
    if overlay is None:
        return _predict(loaded, video, fps, window, None, progress)
    with output(None, [video, *model_files(model)], job="predict") as out:
        return _predict(loaded, video, fps, window, _staged_overlays(out, Path(overlay), 1)[0], progress)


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
    with output(None, [*files_of(videos), *model_files(request.model)], job="predict") as out:
        table, overlays = None, []
        if request.table:
            table = out.named(request.table, replaces_any_file=request.table.suffix.lower() in TABLE_SUFFIXES)
        if overlay:
            overlays = _staged_overlays(out, overlay, len(videos))
        model, rows, failures = as_model(request.model, request.threshold, request.device), [_HEADER], 0
        for index, video in enumerate(videos):
            staged = overlays[index] if overlays else None
            try:
                prediction = _predict(model, video, request.fps, request.window, staged, progress)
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


def follow_source(request: PredictionRequest, address: str, on_event: Callable[[Event], object]) -> None:
    """Follow a camera's number, a URL, "-" or a file. `on_event` hears of an end once it is stored."""
    is_live, name = is_live_address(address), without_password(address)
    with ExitStack() as files, suppress(KeyboardInterrupt):  # which is the usual way to stop
        add_row = None
        if table := request.table:
            if not is_live and table.is_file() and table.suffix.lower() not in TABLE_SUFFIXES:
                raise WriteError(f"{table}: would be overwritten, and is not named as a table; use a .csv")
            inputs = [*files_of([address]), *model_files(request.model)]
            add_row = files.enter_context(growing_file(table, inputs, _HEADER, continues=is_live))
        model = as_model(request.model, request.threshold, request.device)
        for event in follow(model, address, fps=request.fps, window=request.window):
            if add_row and event.kind == "end":
                add_row(_row(name, event))
            on_event(event)
