import pickle

import numpy as np
import pytest
import safetensors.numpy
from scenes import similarity, warped

import anyview
from anyview.nn import build_descriptor


def test_saved_features_match_exactly_as_those_that_were_saved(photo, tmp_path):
    with_hole = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
    with_hole[:100, :100, 3] = 0
    features, other = anyview.extract(with_hole, max_keypoints=600), warped(photo, similarity(photo, 70, 1.4))
    features.save(tmp_path / "a.features")
    wanted = anyview.match(features, other)
    assert wanted.verified
    for again in (anyview.load_features(tmp_path / "a.features"), pickle.loads(pickle.dumps(features))):
        for name in ("keypoints", "descriptors", "scores", "scales", "image_size", "weights"):
            np.testing.assert_array_equal(getattr(again, name), getattr(features, name))
        np.testing.assert_array_equal(anyview.match(again, other).points1, wanted.points1)
    assert [path.name for path in tmp_path.iterdir()] == ["a.features"]


def test_saved_features_carry_their_own_weights(photo, tmp_path):
    features = anyview.extract(photo[:96, :96], model=build_descriptor("gift-1", scales=1, rotations=2))
    features.save(tmp_path / "a")
    again = anyview.load_features(tmp_path / "a")
    assert again.weights == features.weights
    with pytest.raises(anyview.AnyviewError, match="cannot be matched with weights"):
        anyview.match(again, anyview.extract(photo[:96, :96]))


def test_a_blank_image_saves_and_loads_without_keypoints(tmp_path):
    anyview.extract(np.zeros((1, 1))).save(tmp_path / "a")
    assert anyview.load_features(tmp_path / "a").descriptors.shape == (0, 128)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("version", lambda version: version + 1, "newer anyview"),
        ("keypoints.scales", lambda scales: scales[1:].copy(), "damaged"),
        ("described.points", lambda points: points * np.nan, "damaged"),
        ("image_size", lambda size: size * 10**6, "past the limit"),
        ("weights.heads.1.bias", lambda bias: bias + 1, "damaged"),
    ],
)
def test_a_damaged_file_is_refused_by_name(photo, tmp_path, name, change, cause):
    anyview.extract(photo[:96, :96]).save(path := tmp_path / "a.features")
    arrays = safetensors.numpy.load_file(path)
    safetensors.numpy.save_file(arrays | {name: change(arrays[name])}, path)
    with pytest.raises(anyview.AnyviewError, match=rf"a\.features: .*{cause}"):
        anyview.load_features(path)


@pytest.mark.parametrize("content", [b"", pickle.dumps([1]), b"\xff" * 100])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(anyview.AnyviewError, match=r"not a file from `Features\.save`"):
        anyview.load_features(tmp_path / "a")
