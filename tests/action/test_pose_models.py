"""The pose models come by their package's name, from wherever the user's pip looks."""

import hashlib
import os
import zipfile

import pytest

from anyview.action.people import weights
from anyview.errors import SetupError

MODELS = {"pose_detection.tflite": b"detector", "pose_landmark_full.tflite": b"landmarks"}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder that is pip's only source."""
    (mirror := tmp_path / "mirror").mkdir()
    for name in [name for name in os.environ if name.startswith("PIP_")] + [weights.FOLDER_VARIABLE]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(mirror))
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda _: tmp_path / "cache")
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in MODELS.items()}
    monkeypatch.setattr(weights, "_SHA256", hashes)
    return mirror


def publish(mirror, models):
    path = mirror / "mediapipe-0.10.14-cp311-cp311-manylinux2014_x86_64.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(
            "mediapipe-0.10.14.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.14\n",
        )
        wheel.writestr("mediapipe-0.10.14.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        for name, content in models.items():
            wheel.writestr(f"mediapipe/modules/{name}", content)
    return path


def test_they_are_fetched_once_from_the_users_mirror(mirror):
    wheel = publish(mirror, MODELS)
    assert weights.people_models() == list(MODELS.values())
    wheel.unlink()
    assert weights.people_models() == list(MODELS.values())


def test_a_missing_package_or_other_files_are_refused(mirror):
    with pytest.raises(SetupError, match=r"No matching distribution.*ANYVIEW_POSE_MODELS"):
        weights.people_models()
    publish(mirror, MODELS | {"pose_detection.tflite": b"something else"})
    with pytest.raises(SetupError, match="does not hold Google"):
        weights.people_models()
    assert not (mirror.parent / "cache").exists()
