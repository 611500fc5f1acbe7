import numpy as np
import pytest
from PIL import Image
from videos import encode, ramp

from anyview import AnyviewError
from anyview.action.data.sampling import WholeClip, sliding_windows
from anyview.media.video import Frame, stream_frames


def sampled(source, count, **options):
    whole = WholeClip()
    for frame in stream_frames(source, 16, **options):
        whole.add(frame)
    return whole.sample(count), whole.seconds


def numbers(samples):
    return np.rint(samples.mean((1, 2, 3)) / 8).tolist()


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("b é.MOV", "libx265"), ("a.webm", "libvpx-vp9"), ("a.mkv", "mpeg4")],
)
def test_codecs_give_evenly_timed_frames(tmp_path, name, codec):
    samples, seconds = sampled(encode(tmp_path / name, ramp(30), codec), 6)
    assert numbers(samples) == [2, 7, 12, 17, 22, 27]
    assert seconds == pytest.approx(3, abs=0.11)


def test_variable_frame_rate_is_sampled_by_time(tmp_path):
    times = [*range(0, 400, 20), 1000, 2000, 3000, 3900]
    assert numbers(sampled(encode(tmp_path / "a.mkv", ramp(24), milliseconds=times), 4)[0]) == [
        19,
        20,
        21,
        22,
    ]


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_rotation_metadata_is_applied(tmp_path, quarters):
    upright = np.zeros((3, 48, 64, 3), np.uint8)
    upright[:, :24, :32] = 200
    path = encode(tmp_path / "a.mp4", np.rot90(upright, -quarters, (1, 2)), rotation=90 * quarters)
    assert np.abs(sampled(path, 2)[0].astype(int) - sampled(upright, 2)[0]).mean() < 5


def test_short_clips_repeat_their_frames(tmp_path):
    assert numbers(sampled(encode(tmp_path / "a.mp4", ramp(2)), 4)[0]) == [0, 0, 1, 1]
    assert numbers(sampled(ramp(1), 3)[0]) == [0, 0, 0]


def test_frame_folders_are_read_in_numeric_order(tmp_path):
    for index, pixels in enumerate(ramp(12)):
        Image.fromarray(pixels).save(tmp_path / f"frame{index}.png")
    samples, seconds = sampled(tmp_path, 12, fps=6)
    assert (numbers(samples), seconds) == (list(range(12)), 2)


def test_arrays_in_any_layout_and_range():
    video = np.random.default_rng(0).integers(0, 256, (5, 20, 30, 3), np.uint8)
    video[1] //= 4
    torch = pytest.importorskip("torch")
    for source in (video / 255, video.astype(np.uint16) * 16, torch.from_numpy(video).permute(0, 3, 1, 2)):
        np.testing.assert_array_equal(sampled(source, 5)[0], sampled(video, 5)[0])
    for bad in (video[:0], video[0, 0], video * np.nan, "missing.mp4", 5):
        with pytest.raises(AnyviewError):
            sampled(bad, 5)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", None),
        ("b.mp4", "libx264", {"movflags": "faststart"}),
        ("a.webm", "libvpx-vp9", None),
    ],
)
def test_truncated_videos_are_named(tmp_path, name, codec, options):
    noise = np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8)
    path = encode(tmp_path / name, noise, codec, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AnyviewError, match=name):
        sampled(path, 4)


def test_a_long_stream_is_not_kept():
    whole = WholeClip()
    for index in range(50_000):
        whole.add(Frame((index + 1) / 25, lambda index=index: np.array(index)))
    assert len(whole._samples) <= 256
    np.testing.assert_allclose(whole.sample(5), [5000, 15000, 25000, 35000, 45000], atol=300)


def test_windows_overlap_and_reach_the_end():
    windows = list(sliding_windows(stream_frames(ramp(11), 16, fps=1), seconds=6, count=6))
    assert [(middle, numbers(samples)[0]) for middle, samples in windows] == [(3, 0), (5, 2), (7, 4), (8, 5)]


@pytest.mark.parametrize("flip", ["hflip", "vflip"])
@pytest.mark.parametrize("quarters", range(4))
def test_a_display_matrix_turns_and_then_flips(tmp_path, quarters, flip):
    stored = np.zeros((3, 48, 64, 3), np.uint8)
    stored[:, :24, :16] = 200
    path = encode(tmp_path / "a.mp4", stored, rotation=90 * quarters, **{flip: True})
    shown = np.flip(np.rot90(stored, quarters, (1, 2)), 2 if flip == "hflip" else 1)
    assert np.abs(sampled(path, 2)[0].astype(int) - sampled(shown, 2)[0]).mean() < 5


def test_an_avi_with_b_frames_and_latin_1_metadata_loses_no_frame(tmp_path):
    path = encode(tmp_path / "a.avi", ramp(30))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    samples, seconds = sampled(path, 30)
    assert (numbers(samples), seconds) == (list(range(30)), pytest.approx(3))


def test_joined_streams_follow_each_other(tmp_path):
    parts = [encode(tmp_path / "a.ts", ramp(30)[n : n + 10]).read_bytes() for n in (0, 10, 20)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert numbers(sampled(tmp_path / "a.ts", 6)[0]) == [2, 7, 12, 17, 22, 27]


def test_sound_neither_hides_a_cut_nor_feigns_one(tmp_path, caplog):
    assert sampled(encode(tmp_path / "long.mkv", ramp(30), sound=9), 2)[1] == pytest.approx(3, abs=0.11)
    whole = encode(tmp_path / "a.mkv", ramp(300, 0), sound=30).read_bytes()
    (tmp_path / "a.mkv").write_bytes(whole[: len(whole) * 9 // 10])
    sampled(tmp_path / "a.mkv", 2)
    assert "truncated after" in caplog.text
    (tmp_path / "a.mkv").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(AnyviewError, match="truncated after"):
        sampled(tmp_path / "a.mkv", 2)


def test_text_is_not_a_video(tmp_path):
    (tmp_path / "a.txt").write_text("Clips to film.\n" * 500)
    with pytest.raises(AnyviewError, match=r"a\.txt"):
        sampled(tmp_path / "a.txt", 2)


def test_deep_frames_share_one_range(tmp_path):
    for index, level in enumerate([1000, 1500, 3000]):
        Image.fromarray(np.full((20, 20), level, np.uint16)).save(tmp_path / f"{index}.png")
    assert sampled(tmp_path, 3)[0][:, 0, 0, 0].tolist() == [0, 64, 255]
