"""Damaged videos, colours that FFmpeg cannot convert, and a full disk."""

import subprocess
import sys

import av
import numpy as np
import pytest
from videos import encode, ramp

from anyview import AnyviewError
from anyview.media.image_sets import ImageSet
from anyview.media.video import stream_frames, write_video


def frame_numbers(path):
    return [round(frame.read().mean() / 8) for frame in stream_frames(path, None)]


def damage(path, indices):
    with av.open(str(path)) as container:
        packets = [bytes(packet) for packet in container.demux()]
    content = path.read_bytes()
    for index in indices:
        assert content.count(packets[index]) == 1
        content = content.replace(packets[index], bytes(len(packets[index])))
    path.write_bytes(content)


@pytest.mark.parametrize("index", [1, 7, 16, 17, 18, 19])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_damaged_packet_costs_its_own_frame(tmp_path, caplog, name, index):
    damage(path := encode(tmp_path / name, ramp(20), coding={"g": "1"}), [index])
    assert frame_numbers(path) == [number for number in range(20) if number != index]
    assert f"{name}: 1 of its 20 frames are damaged" in caplog.text


def test_a_set_that_is_gone_through_twice_warns_once(tmp_path, caplog):
    damage(path := encode(tmp_path / "a.mp4", ramp(6), coding={"g": "1"}), [2])
    frames = ImageSet(path, ("time",))
    assert (len(frames), len(list(frames)), len(caplog.messages)) == (5, 5, 1)


def test_frames_after_a_damaged_one_keep_their_times(tmp_path):
    damage(path := encode(tmp_path / "a.mp4", ramp(6), coding={"g": "1"}), [2])
    assert [frame.end for frame in stream_frames(path, None)] == pytest.approx([0.1, 0.3, 0.4, 0.5, 0.6])


@pytest.mark.parametrize("indices", [range(20), range(1, 20, 2), range(10, 20)])
def test_a_video_that_is_damaged_throughout_is_refused(tmp_path, indices):
    damage(path := encode(tmp_path / "a.mp4", ramp(20), coding={"g": "1"}), indices)
    with pytest.raises(AnyviewError, match=r"a\.mp4"):
        frame_numbers(path)


def test_a_whole_video_gets_no_warning(tmp_path, caplog):
    assert frame_numbers(encode(tmp_path / "a.mp4", ramp(20))) == list(range(20))
    assert not caplog.text


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mkv"])
def test_metadata_in_latin_1(tmp_path, name):
    path = encode(tmp_path / name, ramp(5))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert frame_numbers(path) == list(range(5))


@pytest.mark.parametrize(
    "tag", ["colormatrix=bt2020c", "colormatrix=chroma-derived-nc", "transfer=log100", "colorprim=film"]
)
def test_rare_colour_tags_are_read(tmp_path, tag):
    assert frame_numbers(encode(tmp_path / "a.mp4", ramp(4), coding={"x264-params": tag})) == [0, 1, 2, 3]


@pytest.mark.parametrize("is_full_range", [False, True])
def test_ycgco_gives_its_true_colours(tmp_path, is_full_range):
    red, green, blue = colour = np.array([200, 40, 120])
    values = np.array([green / 2 + (red + blue) / 4, green / 2 - (red + blue) / 4, (red - blue) / 2])
    values = values + np.array([0, 128, 128]) if is_full_range else values * 219 / 255 + (16, 128, 128)
    planes = np.tile(np.uint8(values.round())[:, None, None], (1, 48, 64))
    tags = f"colormatrix=YCgCo:fullrange={'on' if is_full_range else 'off'}"
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10, {"x264-params": tags, "qp": "0"}, width=64, height=48)
        for _ in range(2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv444p")))
        container.mux(stream.encode())
    for frame in stream_frames(tmp_path / "a.mp4", 16):
        assert np.abs(frame.read() - colour).max() <= 2


@pytest.mark.parametrize("matrix", ["ICtCp", "smpte2085"])
def test_colours_that_cannot_be_converted_refuse_the_video_before_its_first_frame(tmp_path, matrix):
    path = encode(tmp_path / "a.mp4", ramp(4), coding={"x264-params": f"colormatrix={matrix}"})
    try:
        first = next(stream_frames(path, None))
    except AnyviewError as error:
        assert "a.mp4: FFmpeg cannot convert its colours" in str(error)
    else:  # a later FFmpeg may know the matrix
        assert first.read().shape == (48, 64, 3)


WRITE_WITH_A_LIMIT = """
import resource, sys, numpy as np
from pathlib import Path
from anyview.errors import WriteError
from anyview.media.video import write_video

path, frames = Path(sys.argv[1]), np.random.default_rng(0).integers(0, 256, (100, 96, 96, 3), np.uint8)
write_video(path, frames, 10)
size = path.stat().st_size
for limit in (10, size // 2, size - 20):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, size))
    try:
        write_video(path, frames, 10)
    except WriteError as error:
        print(error)
assert "torch" not in sys.modules
"""


def test_a_full_disk_is_a_write_error_and_torch_is_not_needed(tmp_path):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", WRITE_WITH_A_LIMIT, tmp_path / "a.mp4"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout.count("a.mp4: cannot be written"), done.stderr) == (3, "")


def test_a_video_is_written_under_any_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(path := tmp_path.relative_to(tmp_path) / "take:1" / "é %d.partial", ramp(4), 10)
    assert frame_numbers(path) == [0, 1, 2, 3]
