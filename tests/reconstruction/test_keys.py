from dataclasses import replace
from pathlib import Path

from anyview.matching.features.describer import get_describer
from anyview.matching.options import MatchOptions
from anyview.media.tensors import read_tensors
from anyview.viewgraph.pairs.retrieval import VOCABULARY_FILE, VOCABULARY_FORMAT
from anyview.viewgraph.settings import Settings

SHIPPED = get_describer("gift-polar", "cpu")
SETTINGS = Settings(Path(), Path(), "gift-polar", SHIPPED.fingerprint, "cpu", 100, MatchOptions(), 0)


def keys(**options):
    settings = replace(SETTINGS, options=MatchOptions(**options))
    return settings.features_key("photo"), settings.matches_key("a", "b")


def test_keys_change_with_the_options_and_the_arithmetic(monkeypatch):
    features, matches = keys()
    assert keys(features=replace(MatchOptions.features, min_contrast=0.1))[0] != features
    changed = keys(refine=replace(MatchOptions.refine, reach=5))
    assert (changed[0] == features, changed[1] == matches) == (True, False)
    monkeypatch.setattr(SHIPPED, "is_quantised", not SHIPPED.is_quantised)
    monkeypatch.setattr(Settings, "describer", lambda _: SHIPPED)
    assert keys()[0] != features


def test_the_vocabulary_is_that_of_the_shipped_weights():
    assert read_tensors(VOCABULARY_FILE, *VOCABULARY_FORMAT)[1]["weights"] == SHIPPED.fingerprint
