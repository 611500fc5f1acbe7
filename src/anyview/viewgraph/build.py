"""Describing every photo and matching the chosen pairs, doing only what the cache lacks."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from anyview.progress import Listener, Meter
from anyview.viewgraph.executors import Workers
from anyview.viewgraph.graph import ViewGraph
from anyview.viewgraph.pairs.retrieval import similar_pairs
from anyview.viewgraph.pairs.selection import (
    MOST_FOR_ALL_PAIRS,
    Pair,
    most_alike,
    nearby_pairs,
    second_neighbours,
    sequential_pairs,
    still_needed,
    worth_more_effort,
)
from anyview.viewgraph.settings import MIN_MATCHES, Settings
from anyview.viewgraph.store.features import ImageRecord
from anyview.viewgraph.tasks import describe_photo, match_photos

_TILE = 4  # photos a side


def describe_all(
    settings: Settings, names: Sequence[str], workers: Workers, listener: Listener | None
) -> tuple[list[ImageRecord], dict[str, str]]:
    """The usable photos in the order given, and why each of the others is not."""
    skipped = {ascii(name)[1:-1]: "its name is not valid UTF-8" for name in names if not _is_text(name)}
    names = [name for name in names if _is_text(name)]
    meter, found = Meter(listener, "features", len(names)), {}
    for (_, name), (entry, was_work) in workers.run(describe_photo, ((settings, name) for name in names)):
        if isinstance(entry, str):
            skipped[name] = entry
        elif entry.keypoints < MIN_MATCHES:
            skipped[name] = f"has too little detail ({entry.keypoints} keypoints)"
        else:
            found[name] = entry
        meter.advance(1, was_work=was_work)
    return [found[name] for name in names if name in found], skipped


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


def _candidates(
    entries: Sequence[ImageRecord], choice: str | list[tuple[str, str]], neighbours: int
) -> tuple[set[Pair], bool]:
    """The pairs to try, and whether their partners' partners are to follow."""
    count = len(entries)
    if isinstance(choice, list):
        places = {entry.name: index for index, entry in enumerate(entries)}
        listed = ((places[a], places[b]) for a, b in choice if a in places and b in places and a != b)
        return {(min(pair), max(pair)) for pair in listed}, False
    if choice == "sequential":
        return sequential_pairs(count, neighbours), False
    if choice == "all" or count < 2 or (choice == "auto" and count <= MOST_FOR_ALL_PAIRS):
        return sequential_pairs(count, count), False
    vlads = (entry.read("vlad") for entry in entries)
    if choice == "video":  # frames that look alike, however far apart in time, close loops
        return sequential_pairs(count, neighbours // 2 + 1) | similar_pairs(vlads, 2 * neighbours), False
    positions = np.array([(entry.exif.longitude, entry.exif.latitude) for entry in entries])
    nearby = nearby_pairs(positions, neighbours) if choice == "auto" else set()
    # A few by their looks too, since a fix may be wild.
    has_gps = nearby and np.isfinite(positions).all()
    return nearby | similar_pairs(vlads, neighbours // 3 + 1 if has_gps else neighbours), True


def match_all(
    graph: ViewGraph,
    choice: str | list[tuple[str, str]],
    neighbours: int,
    workers: Workers,
    listener: Listener | None,
    for_model: bool = False,
) -> None:
    """Fills the graph. `choice` is a method, "video", or pairs of names.

    Every pair gets a cheap pass, except that a model needs no more pairs between well tied photos.
    Only those that the graph still needs get the matcher's full effort.
    """
    settings, cheap = graph.settings, graph.settings.cheap()
    pairs, widens = _candidates(graph.entries, choice, neighbours)
    if (
        for_model
        and choice == "auto"
        and not settings.options.exhaustive
        and len(graph.entries) <= MOST_FOR_ALL_PAIRS
    ):
        likely = most_alike(np.array([entry.read("vlad") for entry in graph.entries]))
        _match(graph, cheap, likely, workers, listener, "matches")
        _match(
            graph,
            cheap,
            still_needed(pairs - likely, graph.counts, graph.groups()),
            workers,
            listener,
            "more matches",
        )
    else:
        _match(graph, cheap, pairs, workers, listener, "matches")
    if widens:
        _match(graph, cheap, second_neighbours(graph.counts, neighbours), workers, listener, "more matches")
    if settings.options.escalates and not settings.options.exhaustive:
        hints = {pair: graph.link(pair).hint for pair, count in graph.counts.items() if not count}
        needed = worth_more_effort(graph.counts, hints, graph.groups())
        _match(graph, settings, needed, workers, listener, "hard matches")


def _match(
    graph: ViewGraph,
    settings: Settings,
    pairs: set[Pair],
    workers: Workers,
    listener: Listener | None,
    stage: str,
) -> None:
    entries = graph.entries
    keys = {(a, b): settings.matches_key(entries[a].key, entries[b].key) for a, b in sorted(pairs)}
    missing = [pair for pair, key in keys.items() if graph.store.count(key) is None]
    meter = Meter(listener, stage, len(missing))

    def tile(pair: Pair) -> Pair:
        """A task's pairs share few photos, which cost more to load than a pair does to match."""
        return pair[0] // _TILE, pair[1] // _TILE

    jobs = (
        (settings, [(entries[a], entries[b]) for a, b in its_pairs])
        for _, its_pairs in groupby(sorted(missing, key=tile), tile)
    )
    for (_, tried), links in workers.run(match_photos, jobs):
        graph.store.write(zip((settings.matches_key(a.key, b.key) for a, b in tried), links, strict=True))
        meter.advance(len(tried))
    graph.keys.update(keys)
    graph.counts.update({pair: graph.store.count(key) or 0 for pair, key in keys.items()})
