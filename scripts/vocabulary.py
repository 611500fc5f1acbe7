"""Learn the retrieval vocabulary of the shipped descriptor. Run it whenever those weights change.

python scripts/vocabulary.py PHOTOS
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.cluster.vq import kmeans2

import anyview
from anyview.media.images import list_images
from anyview.media.tensors import write_tensors
from anyview.viewgraph.retrieval import VOCABULARY_FILE, VOCABULARY_FORMAT

WORDS, KEYPOINTS = 64, 100  # the keypoints are each photo's strongest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    descriptors = []
    for path in list_images(parser.parse_args().photos):
        features = anyview.extract(path, max_keypoints=KEYPOINTS)
        descriptors.append(features.descriptors)
    words = torch.from_numpy(kmeans2(np.concatenate(descriptors), WORDS, 20, minit="points", seed=0)[0])
    write_tensors(VOCABULARY_FILE, *VOCABULARY_FORMAT, {"words": words}, weights=features.weights)


if __name__ == "__main__":
    main()
