"""Speed and peak memory of `anyview action predict` on 720p H.264, start-up included. Linux only.

    python benchmarks/action_speed.py MODEL VIDEO --start SECONDS

Six seconds of VIDEO, which should show one person, are scaled, timed at 30 frames a second, and repeated.
A third of the frame stands three times side by side, so that there are three people.
"""

import argparse
import tempfile
from pathlib import Path

import av
import cv2
from costs import ANYVIEW, run_measured

from anyview.action.data.clips import Clip
from anyview.action.data.sampling import WholeClip
from anyview.action.data.streams import ClipReader
from anyview.media.video import writing_video

SECONDS, FPS = 6, 30


def write_piece(source: Path, start: float, centre: float, path: Path) -> None:
    frames = ClipReader(FPS).frames(Clip(source, (), start=start, end=start + SECONDS))
    with writing_video(path, FPS, {"preset": "veryfast", "b": "4M"}) as add:
        for pixels in WholeClip(frames).sample(SECONDS * FPS):
            left = round(pixels.shape[1] * (centre - 1 / 6))
            third = pixels[:, left : left + pixels.shape[1] // 3]
            add(cv2.resize(cv2.hconcat([third] * 3), (1280, 720), interpolation=cv2.INTER_CUBIC))


def repeat(source: Path, path: Path, times: int) -> None:
    with av.open(str(path), "w") as output:
        for rotation in range(times):
            with av.open(str(source)) as piece:
                stream = output.streams[0] if rotation else output.add_stream_from_template(piece.streams[0])
                for packet in piece.demux():
                    if packet.dts is not None:
                        shift = round(rotation * SECONDS / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        output.mux(packet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("video", type=Path)
    parser.add_argument("--start", type=float, default=0)
    parser.add_argument("--centre", type=float, default=0.5, help="of that third, from 0 to 1")
    parser.add_argument("--minutes", type=int, nargs="+", default=[1, 5])
    args = parser.parse_args()
    print("| Video | Time | Against real time | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        piece, video = Path(folder, "piece.mp4"), Path(folder, "long.mp4")
        write_piece(args.video, args.start, args.centre, piece)
        for minutes in args.minutes:
            repeat(piece, video, 60 * minutes // SECONDS)
            _, (seconds, _, gigabytes) = run_measured([*ANYVIEW, "action", "predict", args.model, video])
            speed = 60 * minutes / seconds
            print(f"| {minutes} minutes | {seconds:.0f} s | {speed:.1f}x | {gigabytes:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
