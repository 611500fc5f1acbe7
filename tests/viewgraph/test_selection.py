from types import SimpleNamespace

import numpy as np

from anyview.viewgraph import Screening, ViewGraph, retrieval
from anyview.viewgraph.pairs.selection import nearby_pairs, transitive_pairs


def test_a_neighbours_neighbour_is_tried_only_through_strong_links():
    assert transitive_pairs({(0, 1): 300, (1, 2): 200, (2, 3): 20, (3, 4): 0}, 5) == {(0, 2)}


def test_gps_neighbours_meet_across_the_date_line():
    positions = np.array([(179.999, 0), (170, 0), (np.nan, np.nan), (-179.999, 0), (170.001, 0)])
    assert nearby_pairs(positions, 1) == {(0, 3), (1, 4)}


def test_retrieval_in_blocks_is_exact(monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(23, 16)).astype(np.float32)
    monkeypatch.setattr(retrieval, "_BLOCK_IMAGES", 5)
    found = retrieval.most_similar(list(vectors[:12]), list(vectors), 4)
    np.testing.assert_array_equal(found, np.argsort(-vectors[:12] @ vectors.T)[:, :4])


def test_screening_rescues_an_image_whose_quick_match_was_poor():
    graph = ViewGraph(None, None, [None] * 4, {})
    scores, overlapping = {(0, 1): 90, (1, 2): 80, (0, 3): 3, (2, 3): 2}, {(0, 1), (1, 2), (2, 3)}
    matcher = SimpleNamespace(
        graph=graph,
        screen=lambda pairs, stage: {pair: scores.get(pair, 0) for pair in pairs},
        match=lambda pairs, stage: graph.counts.update({pair: 50 * (pair in overlapping) for pair in pairs}),
    )
    Screening().select(matcher)
    assert graph.counts == {(0, 1): 50, (1, 2): 50, (0, 3): 0, (2, 3): 50}
