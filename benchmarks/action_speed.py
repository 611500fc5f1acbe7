"""Speed and peak memory of `anyview action predict` on 720p H.264, start-up included. Linux only.

    python benchmarks/action_speed.py MODEL

The video is a pan across a noisy photo at 30 frames a second, repeated to each length.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
from skimage import data

SECONDS, FPS = 6, 30


def write_pan(path: Path) -> None:
    rng, photo = (
        np.random.default_rng(0),
        cv2.resize(data.coffee(), (1700, 720), interpolation=cv2.INTER_CUBIC),
    )
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast"})
        stream.width, stream.height, stream.bit_rate = 1280, 720, 4_000_000
        for index in range(SECONDS * FPS):
            pixels = cv2.add(
                photo[:, 2 * index : 2 * index + 1280], rng.integers(0, 12, (720, 1280, 3), np.uint8)
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())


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
    model = parser.parse_args().model
    print("| Video | Time | Against real time | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        pan, video = Path(folder, "pan.mp4"), Path(folder, "long.mp4")
        write_pan(pan)
        for minutes in (3, 30):
            repeat(pan, video, 60 * minutes // SECONDS)
            start = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "anyview", "action", "predict", model, video],
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            if status:
                sys.exit("prediction failed")
            speed, memory = 60 * minutes / seconds, usage.ru_maxrss / 1024
            print(f"| {minutes} minutes | {seconds:.0f} s | {speed:.1f}x | {memory:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
