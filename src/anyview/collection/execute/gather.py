"""Describing every photo and matching the chosen pairs, doing only what the cache lacks."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from anyview.collection.cache.photos import Entry
from anyview.collection.execute.tasks import describe_photo, match_photos
from anyview.collection.execute.workers import Workers
from anyview.collection.graph import Graph
from anyview.collection.pairs.choice import MOST_FOR_ALL_PAIRS, Pair, second_neighbours, sequential_pairs
from anyview.collection.pairs.retrieval import similar_pairs
from anyview.collection.progress import Listener, Meter
from anyview.collection.settings import MIN_MATCHES, Settings

_PAIRS_IN_A_TASK = 8


def describe_all(
    settings: Settings, names: Sequence[str], workers: Workers, listener: Listener | None
) -> tuple[list[Entry], dict[str, str]]:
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


def match_all(
    graph: Graph,
    choice: str | list[tuple[str, str]],
    neighbours: int,
    workers: Workers,
    listener: Listener | None,
) -> None:
    """Fills `graph.counts`. `choice` is a method, or pairs of names."""
    count = len(graph.entries)
    if choice == "auto":
        choice = "all" if count <= MOST_FOR_ALL_PAIRS else "retrieval"
    if isinstance(choice, list):
        places = {entry.name: index for index, entry in enumerate(graph.entries)}
        listed = ((places[a], places[b]) for a, b in choice if a in places and b in places and a != b)
        pairs = {(min(pair), max(pair)) for pair in listed}
    elif choice == "retrieval" and count:
        pairs = similar_pairs((entry.read("vlad") for entry in graph.entries), neighbours)
    else:
        pairs = sequential_pairs(count, neighbours if choice == "sequential" else count)
    _match(graph, pairs, workers, listener, "matches")
    if choice == "retrieval":
        _match(graph, second_neighbours(graph.counts, neighbours), workers, listener, "more matches")


def _match(graph: Graph, pairs: set[Pair], workers: Workers, listener: Listener | None, stage: str) -> None:
    missing = sorted(pair for pair in pairs if graph.store.count(graph.key(pair)) is None)
    meter = Meter(listener, stage, len(missing))

    def jobs() -> Iterator[tuple[Settings, Entry, list[Entry]]]:
        for first, its_pairs in groupby(missing, lambda pair: pair[0]):
            others = [graph.entries[second] for _, second in its_pairs]
            for start in range(0, len(others), _PAIRS_IN_A_TASK):
                yield graph.settings, graph.entries[first], others[start : start + _PAIRS_IN_A_TASK]

    for (settings, one, others), results in workers.run(match_photos, jobs()):
        graph.store.write(
            zip((settings.matches_key(one.key, other.key) for other in others), results, strict=True)
        )
        meter.advance(len(others))
    graph.counts.update({pair: graph.store.count(graph.key(pair)) or 0 for pair in sorted(pairs)})
