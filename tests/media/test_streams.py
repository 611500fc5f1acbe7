"""Frames from iterables and live sources."""

import queue
import threading

import numpy as np
import pytest
from PIL import Image

from anyview import AnyviewError
from anyview.media.video import Frame, stream_frames
from anyview.media.video.live import LiveReader

VIDEO = np.random.default_rng(0).integers(0, 256, (4, 20, 30, 3), np.uint8)


def test_any_iterable_gives_the_same_frames_as_the_array():
    def one_buffer():
        buffer = np.empty_like(VIDEO[0])
        for buffer[:] in VIDEO:
            yield buffer

    for source in (list(VIDEO), one_buffer(), map(Image.fromarray, VIDEO), iter(VIDEO / 255)):
        frames = list(stream_frames(source, None, 2))
        assert [frame.end for frame in frames] == [0.5, 1, 1.5, 2]
        np.testing.assert_array_equal([frame.read() for frame in frames], VIDEO)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "no frames"),
        ([VIDEO[0], None], "frame 2 must be an image"),
        (np.ones((40, 17, 2)), "holds joints"),
        (np.ones((40, 33, 3), np.float32), "holds joints"),
        (np.ones((2, 100, 25, 3)), "holds joints"),
        (list(np.ones((40, 17, 3))), "holds joints"),
        ("a.npy", "file of joints"),
    ],
)
def test_what_is_no_video_is_refused(source, cause):
    with pytest.raises(AnyviewError, match=cause):
        list(stream_frames(source, None))


class Camera:
    """Gives a frame, of a quarter of a second, whenever the test says, by a clock that the test sets."""

    def __init__(self):
        self.now, self.count, self.waiting, self.drops = 0.0, 0, queue.Queue(), []
        self.frames = iter(
            LiveReader(self._frames(), 2.0, lambda: self.drops.append(self.now), lambda: self.now)
        )

    def _frames(self):
        while frame := self.waiting.get():
            if isinstance(frame, Exception):
                raise frame
            yield frame
            self.waiting.task_done()

    def send(self, seconds_later):
        self.now, self.count = self.now + seconds_later, self.count + 1
        self.waiting.put(Frame(self.count / 4, np.zeros))


def test_a_consumer_that_falls_behind_skips_to_fresh_frames():
    camera = Camera()
    camera.send(0.25)
    assert next(camera.frames).end == 0.25
    for _ in range(39):
        camera.send(0.25)
        camera.waiting.join()
    camera.waiting.put(None)
    ends = [frame.end for frame in camera.frames]
    assert (ends[0] >= 7.5, ends[-1], len(camera.drops)) == (True, 10, 1)


def test_a_source_that_runs_ahead_of_real_time_loses_nothing():
    camera, ends = Camera(), []
    for _ in range(100):
        camera.send(0)
    camera.waiting.put(AnyviewError("the stream broke"))
    with pytest.raises(AnyviewError, match="broke"):
        for frame in camera.frames:
            ends.append(frame.end)
            camera.now += 0.2
    assert (len(ends), camera.drops) == (100, [])


def test_the_reader_stops_when_its_consumer_does():
    before = set(threading.enumerate())
    frames = iter(LiveReader((Frame(index, np.zeros) for index in range(10**9)), 2.0, list))
    next(frames)
    (reader,) = set(threading.enumerate()) - before
    frames.close()
    reader.join(30)
    assert not reader.is_alive()
