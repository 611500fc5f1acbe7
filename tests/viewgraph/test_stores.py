import sqlite3
from contextlib import closing

import numpy as np
import pytest

import anyview
from anyview.matching.network.describer import get_describer
from anyview.viewgraph import AllPairs, FolderStore, MemoryStore, TwoViewVerifier, build_view_graph
from anyview.viewgraph.retrieval import retrieval_weights
from anyview.viewgraph.store.links import MATCH_ROW, PairGeometry


@pytest.fixture(params=["memory", "folder"])
def store(request, tmp_path):
    with FolderStore(tmp_path / "cache") as folder:
        yield folder if request.param == "folder" else MemoryStore()


def work(images, store, **options):
    """The keys of the images' features, and how many pairs had to be matched."""
    reports = []
    options = {"max_keypoints": 300, "progress": reports.append} | options
    graph = build_view_graph(images, AllPairs(), store, **options)
    matched = max((report.total for report in reports if report.stage == "matches"), default=0)
    return {image.stored.key for image in graph.images}, matched


def test_a_store_reuses_only_what_the_same_input_and_settings_gave(store, views, other_weights):
    pair = [views["a0"], views["a1"]]
    keys, matched = work(pair, store)
    assert (len(keys), matched) == (2, 1)
    assert work(pair, store) == (keys, 0)
    assert work([*pair, views["a2"]], store)[1] == 2
    assert work(pair, store, seed=1) == (keys, 1)
    assert work(pair, store, verifier=TwoViewVerifier(is_wide_angle=True)) == (keys, 1)
    for options in ({"max_keypoints": 200}, {"max_size": 300}, {"model": other_weights}):
        other_keys, matched = work(pair, store, **options)
        assert (other_keys & keys, matched) == (set(), 1)


def test_features_made_in_8_bits_are_kept_apart(views, monkeypatch):
    store, describer = MemoryStore(), get_describer(None, "cpu")
    keys, _ = work([views["a0"], views["a1"]], store, model=describer)
    monkeypatch.setattr(describer, "is_quantised", not describer.is_quantised)
    assert not keys & work([views["a0"], views["a1"]], store, model=describer)[0]


def test_a_store_checks_the_fingerprint_of_the_weights(store, views, other_weights):
    stored = build_view_graph([views["a0"]], store=store, max_keypoints=100).images[0].stored
    own, other = get_describer(None, "cpu"), get_describer(other_weights, "cpu")
    assert store.find_features(stored.key, own.fingerprint) == stored
    assert store.find_features(stored.key, other.fingerprint) is None
    with pytest.raises(
        anyview.AnyviewError, match=f"{own.fingerprint} cannot be matched .* {other.fingerprint}"
    ):
        stored.load(other)


def test_retrieval_is_by_the_shipped_weights_whichever_match(store, views):
    vlads = [
        build_view_graph([views["a0"]], store=store, max_keypoints=100, model=model).images[0].read("vlad")
        for model in ("gift-polar", "gift-polar-v1")
    ]
    np.testing.assert_allclose(*vlads, atol=1e-3)
    assert retrieval_weights() == get_describer("gift-polar", "cpu").fingerprint


def test_a_link_comes_back_whole(store):
    rng = np.random.default_rng(0)
    rows = np.array([(1, 2, 0.5), (3, 4, 0.25)], MATCH_ROW)
    link = PairGeometry(2, 7, "homography", rng.random((3, 3)), rows, *rng.random((2, 2, 2, 2)))
    store.add_links({"found": link, "failed": PairGeometry()})
    assert [store.match_count(key) for key in ("found", "failed", "untried")] == [2, 0, None]
    for stored, given in zip(store.read_link("found"), link, strict=True):
        np.testing.assert_array_equal(stored, given)


def test_links_of_another_version_are_made_again(tmp_path):
    with closing(sqlite3.connect(tmp_path / "links.sqlite")) as database:
        database.executescript("CREATE TABLE links (other TEXT); PRAGMA user_version = 99")
    with FolderStore(tmp_path) as store:
        store.add_links({"key": PairGeometry(3)})
    with FolderStore(tmp_path) as store:
        assert store.match_count("key") == 3
