"""Encoding small test videos."""

from fractions import Fraction

import av
import numpy as np
import pytest


def ramp(count, step=8):
    """Flat frames whose brightness tells their number."""
    return np.broadcast_to(
        (np.arange(count) * step).astype(np.uint8)[:, None, None, None], (count, 48, 64, 3)
    )


def encode(
    path, frames, codec="libx264", milliseconds=None, rotation=0, options=None, sound=0, coding=None, **flips
):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(
            codec, 10, {"x265-params": "log-level=none"} if codec == "libx265" else coding or {}
        )
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.time_base = Fraction(1, 10 if path.suffix == ".avi" else 1000)
        if rotation or flips:
            if not hasattr(stream, "set_display_rotation"):
                pytest.skip("this PyAV cannot write a display matrix")
            stream.set_display_rotation(rotation, **flips)
        audio = container.add_stream("pcm_s16le", 8000, layout="mono") if sound else None

        def add_sound(tenth):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), format="s16", layout="mono")
            silence.sample_rate, silence.pts = 8000, 800 * tenth
            container.mux(audio.encode(silence))

        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = (
                100 * index if milliseconds is None else milliseconds[index],
                Fraction(1, 1000),
            )
            container.mux(stream.encode(frame))
            if sound:
                add_sound(index)
        for tenth in range(len(frames), 10 * sound):
            add_sound(tenth)
        container.mux(stream.encode())
    return path
