"""Stacks: where each frame goes, how frames are combined, and what is written."""

import json

import av
import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile
from scenes import similarity, transfer, warped
from skimage import data
from specimens import cut, tissue

import anyview
from anyview.media.video import write_video

SCENE = tissue((300, 260))
DRIFT = np.array([(0, 0), (5.3, -1.5), (3.6, 2.2), (-4.1, 3), (7, 6.4), (-2.5, -5)])
FRAMES = cut(SCENE, 30 + DRIFT)


def shifts(joined):
    return np.array([matrix[:2, 2] for matrix in joined.matrices.values()])


def test_a_stack_is_combined_without_the_frame_that_fails(run, photo, tmp_path):
    rng, grey = np.random.default_rng(0), photo[..., 1].astype(float)
    frames = [grey[3 * n : 3 * n + 300, 5 * n : 5 * n + 400] + rng.normal(0, 8, (300, 400)) for n in range(6)]
    frames[3] = data.camera()[:300, :400]
    tifffile.imwrite(tmp_path / "pages.tif", np.float32(frames), photometric="minisblack")
    status, out, err = run(
        "stack", tmp_path / "pages.tif", "--out", tmp_path / "o", "--combine", "mean", "--json"
    )
    matrices = list(json.loads(out)["matrices"].values())
    assert (status, matrices[3]) == (0, None)
    assert "left out 000003" in err
    np.testing.assert_allclose(np.array(matrices[5])[:2, 2], (25, 15), atol=0.1)
    assert (tifffile.imread(tmp_path / "o/mean.tif") - grey[:300, :400])[20:, 30:].std() < 4.5


def test_a_stack_spares_another_tools_files(photo, tmp_path):
    (tmp_path / "check.jpg").write_text("mine")
    with pytest.raises(anyview.AnyviewError, match=r"check\.jpg: was not made by anyview"):
        anyview.stack([photo, photo], tmp_path)


def test_arrays_go_in_and_come_out_with_nothing_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joined = anyview.stack(np.array(FRAMES), combine="mean")
    assert (joined.transform, joined.out, joined.image.dtype) == ("translation", None, np.uint16)
    np.testing.assert_allclose(shifts(joined), DRIFT, atol=0.06)
    assert (joined.image - SCENE[30:190, 30:230])[10:-10, 10:-10].std() < 1.3
    assert 0.005 < joined.error < 0.2
    assert not list(tmp_path.iterdir())


def test_frames_of_few_photons_only_shift():
    rng = np.random.default_rng(0)
    cells = np.exp((cv2.GaussianBlur(tissue((300, 260)), (0, 0), 2) - 100) / 45)
    drift = np.vstack([(0, 0), rng.integers(-8, 9, (11, 2))])
    frames = [
        rng.poisson(0.5 * cells[30 + y : 190 + y, 30 + x : 230 + x]).astype(np.uint16) for x, y in drift
    ]
    joined = anyview.stack(frames)
    assert (joined.transform, joined.left_out) == ("translation", {})
    np.testing.assert_allclose(shifts(joined), drift, atol=1)


@pytest.mark.parametrize(("degrees", "zoom", "noise"), [(5, 1, 5), (1.5, 1, 50), (0, 1.04, 50)])
def test_frames_that_slowly_rotate_or_zoom_do_not_follow_their_own_mean(degrees, zoom, noise):
    rng, scene, size = np.random.default_rng(0), data.camera().astype(np.float32), (320, 240)
    corners, shares = np.array([(0, 0, 1), (319, 239, 1), (0, 239, 1)]).T, np.minimum(np.arange(20) / 6, 1)
    truths = [cv2.getRotationMatrix2D((160, 120), degrees * share, zoom**share) for share in shares]
    offset = np.array([(0, 0, 100), (0, 0, 120)])
    frames = [
        cv2.warpAffine(scene, true + offset, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        + rng.normal(0, noise, size[::-1]).astype(np.float32)
        for true in truths
    ]
    found = np.array([*anyview.stack(frames).matrices.values()])
    assert np.abs((found[:, :2] - truths) @ corners).max() < 1


def test_one_turned_frame_makes_the_whole_stack_rigid():
    truth = similarity(FRAMES[0], 25, 1)
    joined = anyview.stack([*FRAMES[:4], warped(FRAMES[0].astype(np.uint8), truth).astype(np.uint16)])
    assert joined.transform == "rigid"
    np.testing.assert_allclose(
        transfer(joined.matrices["000004"] @ truth, np.array([[20.0, 30]])), [[20, 30]], atol=0.1
    )


@pytest.mark.parametrize(
    "transform", ["translation", "rigid", "similarity", "affine", "homography", "elastic"]
)
def test_the_users_transform_holds_for_every_frame(transform):
    joined = anyview.stack(FRAMES[:3], transform=transform)
    assert joined.transform == transform
    aligned = joined.apply(FRAMES[:3]).astype(float)
    assert (aligned[1:] - aligned[0])[:, 12:-12, 12:-12].std() < 3.2


def test_a_frame_that_the_users_transform_cannot_fit_is_left_out():
    turned = warped(FRAMES[0].astype(np.uint8), similarity(FRAMES[0], 25, 1)).astype(np.uint16)
    joined = anyview.stack([*FRAMES[:2], turned], transform="translation")
    assert "try --transform rigid" in joined.left_out["000002"]


@pytest.mark.parametrize("reference", [2, "2", "c.tif"])
def test_the_reference_by_number_or_name(tmp_path, reference):
    for name, frame in zip("abc", FRAMES, strict=False):
        tifffile.imwrite(tmp_path / f"{name}.tif", frame)
    np.testing.assert_allclose(
        shifts(anyview.stack(tmp_path, reference=reference)), DRIFT[:3] - DRIFT[2], atol=0.06
    )


def test_features_serve_as_a_template(photo):
    template = anyview.extract(photo[40:340, 60:500])
    frames = [photo[40 + y : 340 + y, 60 + x : 500 + x] for x, y in ((9, 4), (-6, 11))]
    joined = anyview.stack(frames, combine="median", reference=template)
    np.testing.assert_allclose(shifts(joined), [(9, 4), (-6, 11)], atol=0.05)
    assert np.abs(joined.image.astype(int) - photo[40:340, 60:500])[15:, 15:-15].max() <= 2
    np.testing.assert_allclose(
        anyview.align(np.rot90(frames[0]), template).map([[0, 0]]), [[448, 4]], atol=0.1
    )


def test_a_mask_picks_the_motion_to_follow(run, tmp_path):
    other = cut(tissue((300, 260), 5), 30 - DRIFT)
    frames = np.array([np.hstack([one[:, :70], two[:, 70:]]) for one, two in zip(FRAMES, other, strict=True)])
    tifffile.imwrite(tmp_path / "in.tif", frames)
    PIL.Image.fromarray(np.indices((160, 200))[1] < 70).save(tmp_path / "mask.png")
    _, out, _ = run(
        "stack", tmp_path / "in.tif", "--out", tmp_path / "o", "--mask", tmp_path / "mask.png", "--json"
    )
    np.testing.assert_allclose(np.array([*json.loads(out)["matrices"].values()])[:, :2, 2], DRIFT, atol=0.15)
    with pytest.raises(anyview.AnyviewError, match="mask: is 9x9, but its picture is 200x160"):
        anyview.stack(frames, mask=np.ones((9, 9)))


@pytest.mark.parametrize(("band", "sign"), [(1, 1), (2, -1)])
def test_the_band_picks_the_motion_to_follow(band, sign):
    pairs = zip(FRAMES, cut(SCENE, 30 - DRIFT), strict=True)
    frames = [anyview.Image.from_array(np.array(pair), ("channel", "y", "x")) for pair in pairs]
    np.testing.assert_allclose(shifts(anyview.stack(frames, band=band)), sign * DRIFT, atol=0.06)


@pytest.mark.parametrize("method", ["mean", "median", "max"])
def test_combinations_keep_the_precision_of_float64(method):
    frames = 1e7 + np.array(cut(SCENE, [(30, 30)] * 3), float) / 1000
    combined = anyview.stack(frames, combine=method).image
    assert np.abs(combined - getattr(np, method)(frames, axis=0))[3:-3, 3:-3].mean() < 1e-4


def test_a_focus_stack_is_sharp_everywhere(photo):
    sharp, blurred = photo[:256, :384], cv2.GaussianBlur(photo[:256, :384], (0, 0), 2)
    frames = [np.where((np.arange(384) // 128 == part)[:, None], sharp, blurred) for part in range(3)]
    errors = {
        way: np.abs(anyview.stack(frames, combine=way).image - sharp.astype(float)).mean()
        for way in ("focus", "mean")
    }
    assert errors["focus"] < 0.3 * errors["mean"]


@pytest.mark.parametrize("channels", [np.s_[:], 1], ids=["colour", "grey"])
def test_a_bracket_is_fused_with_detail_at_both_ends(photo, channels):
    light = (photo[:300, :480, channels] / 255) ** 2.2
    light[:, 240:] *= 60
    frames = [np.uint8(255 * (gain * light).clip(0, 1) ** (1 / 2.2)) for gain in (1 / 60, 1 / 8, 1)]
    joined = anyview.stack(frames, combine="fusion")
    assert not joined.left_out
    assert joined.image[:, :200].std() > 3 * frames[0][:, :200].std()
    assert (joined.image[:, 280:] == 255).mean() < 0.3 * (frames[2][:, 280:] == 255).mean()


def test_every_frame_follows_the_stars_and_not_the_trees():
    rng, (y, x) = np.random.default_rng(0), np.indices((320, 400))
    stars, peaks = rng.uniform(0, 400, (150, 2)), 400 * 20 ** rng.random(150)
    is_ground = y > 230 + 3 * (tissue((400, 320)) - 100)
    frames = []
    for step in range(3):
        across, down = (
            np.exp(-0.2 * (np.arange(side) - stars[:, [axis]] - 3 * step) ** 2)
            for axis, side in enumerate((400, 320))
        )
        sky = 1000 + (down.T * peaks) @ across
        frames.append(np.uint16(np.where(is_ground, 200 + x % 7 * 9, sky) + rng.normal(0, 12, x.shape)))
    frames.append(np.uint16(np.where(is_ground, 200 + x % 7 * 9, 1000) + rng.normal(0, 12, x.shape)))  # cloud
    joined = anyview.stack(frames)
    assert list(joined.left_out) == ["000003"]
    np.testing.assert_allclose(
        [joined.matrices[f"00000{n}"][:2, 2] for n in (1, 2)], [(-3, -3), (-6, -6)], atol=0.1
    )


def test_a_frames_warning_reaches_the_user():
    left, right, _ = data.stereo_motorcycle()
    (warning,) = anyview.stack([left[::2, ::2], right[::2, ::2]]).warnings
    assert warning.startswith("000001: the scene is not planar")


def test_a_scene_that_changes_wholly_is_followed_from_frame_to_frame():
    scenes = [tissue((300, 260), seed) for seed in range(7)]
    frames = [cut((scenes[n] + scenes[n + 1]) / 2, [30 + DRIFT[n]])[0] for n in range(6)]
    joined = anyview.stack(frames)
    np.testing.assert_allclose(shifts(joined), DRIFT, atol=0.7)


@pytest.mark.parametrize(("name", "kind"), [("aligned.ome.tif", "ome"), ("aligned.tif", "imagej")])
def test_a_hyperstack_comes_back_as_one(tmp_path, name, kind):
    pixels = np.array(
        [
            [[frame + 100 * z + 1000 * channel for channel in range(2)] for z in range(3)]
            for frame in FRAMES[:4]
        ]
    )
    pixels[2] = cut(tissue((300, 260), 9), [(0, 0)])[0]  # a frame of something else
    about = {
        "Channel": {"Name": ["GFP", "RFP"]},
        "PhysicalSizeX": 0.2,
        "PhysicalSizeY": 0.2,
        "TimeIncrement": 5,
    }
    about = about if kind == "ome" else {"unit": "um", "finterval": 5}
    tifffile.imwrite(
        tmp_path / "in.tif", pixels, resolution=(5, 5), metadata={"axes": "TZCYX", **about}, **{kind: True}
    )
    anyview.stack(tmp_path / "in.tif", tmp_path / "out")
    result, given = anyview.open_image(tmp_path / "out" / name), anyview.open_image(tmp_path / "in.tif")
    assert result.sizes == given.sizes
    assert result.metadata.channel_names == given.metadata.channel_names
    assert (result.metadata.pixel_size, result.metadata.time_interval) == ((0.2, 0.2, "µm"), (5, "s"))
    values = result.to_array("time", "z", "channel", "y", "x").astype(float)
    assert np.abs(values[[1, 3]] - pixels[0])[..., 10:-10, 10:-10].mean() < 3
    assert not values[2].any()


def test_a_video_comes_back_as_one(tmp_path):
    write_video(tmp_path / "in.mp4", np.uint8(FRAMES)[..., None].repeat(3, 3), 12)
    anyview.stack(tmp_path / "in.mp4", tmp_path / "out")
    with av.open(tmp_path / "out/aligned.mp4") as video:
        assert video.streams.video[0].average_rate == 12
        frames = np.array([frame.to_ndarray(format="gray") for frame in video.decode(video=0)], float)
    assert len(frames) == len(FRAMES)
    assert frames[:, 10:-10, 10:-10].std(0).mean() < 3


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_frames_keep_their_exposure_times(tmp_path, suffix):
    for index, seconds in enumerate((1 / 250, 0.5)):
        exif = PIL.Image.Exif()
        exif[0x8769] = {0x829A: seconds}
        PIL.Image.fromarray(np.uint8(FRAMES[index])).save(tmp_path / f"{index}.{suffix}", exif=exif.tobytes())
    anyview.stack(tmp_path, tmp_path / "out")
    times = []
    for path in sorted((tmp_path / "out/frames").iterdir()):
        with PIL.Image.open(path) as frame:
            times.append({**frame.getexif(), **frame.getexif().get_ifd(0x8769)}[0x829A])
    assert [*map(float, times)] == pytest.approx([1 / 250, 0.5])


def test_a_stack_is_applied_to_labels():
    labels = np.kron(np.arange(52 * 60).reshape(52, 60) * 7 % 251, np.ones((5, 5), int)).astype(np.int32)
    drift = DRIFT.round().astype(int)
    joined = anyview.stack(cut(SCENE, 30 + drift))
    aligned = joined.apply([labels[30 + y : 190 + y, 30 + x : 230 + x] for x, y in drift])
    assert (aligned[:, 10:-10, 10:-10] == labels[40:180, 40:220]).all()
    with pytest.raises(anyview.AnyviewError, match="the layout is of 6 pictures, and 2 were given"):
        joined.apply(FRAMES[:2])
