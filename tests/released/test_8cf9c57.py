"""What the first release (commit 8cf9c57) stored still opens. Never make these files again."""

import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
from skimage import data
from tolerances import SAMPLING_ERROR

import anyview


def test_pickled_features_are_whole_and_match_with_their_own_weights():
    stored = pickle.loads(gzip.decompress(Path(__file__).with_name("features.pickle.gz").read_bytes()))
    features = pickle.loads(pickle.dumps(stored.pop("features")))
    for name, value in stored.items():
        np.testing.assert_array_equal(getattr(features, name), value)
    assert features.weights != anyview.extract(np.zeros((9, 9))).weights
    result = anyview.match(features, np.rot90(data.camera()[100:228, 200:328]))
    assert round(result.rotation) == 90
    working = features._features
    again = working.describer.exactly(working.image.pixels, *features._described[:2])
    assert np.median(np.abs(again - stored["descriptors"]).max(1)) < 1e-3 + SAMPLING_ERROR


def test_pickled_features_open_before_anyview_is_imported():
    script = "import gzip, pickle, sys; print(type(pickle.load(gzip.open(sys.argv[1]))['features']).__name__)"
    command = [sys.executable, "-c", script, Path(__file__).with_name("features.pickle.gz")]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "Features\n"
