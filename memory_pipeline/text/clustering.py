"""Groups unit vectors without comparing all pairs, and without chaining unlike items through a middle one."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_pipeline.text.encoder import Vectors

_ONE_CELL = 1500
_ITEMS_PER_CELL = 120
_CELLS_PER_ITEM = 3
# A graph of the centres misses some neighbours, and saves little time until there are many thousands.
_EXACT_CENTRES = 5000

MayJoin = Callable[[list[int], list[int]], bool]


class Pair(NamedTuple):
    similarity: float
    first: int
    second: int


def close_pairs(vectors: Vectors, least: float, neighbours: int = 8) -> list[Pair]:
    """Each item's nearest neighbours with at least this similarity, closest pairs first."""
    count = len(vectors)
    keys, likeness = [np.zeros(0, np.intp)], [np.zeros(0, np.float32)]
    for cell in _cells(vectors):
        members = vectors[cell]
        scores = members @ members.T
        np.fill_diagonal(scores, -1)
        keep = min(neighbours, len(cell))
        nearest = np.argpartition(-scores, keep - 1, axis=1)[:, :keep]
        rows, places = np.nonzero(np.take_along_axis(scores, nearest, axis=1) >= least)
        columns = nearest[rows, places]
        keys.append(cell[np.minimum(rows, columns)] * count + cell[np.maximum(rows, columns)])
        likeness.append(scores[rows, columns].round(4))
    pairs, first_found = np.unique(np.concatenate(keys), return_index=True)
    similarity = np.concatenate(likeness)[first_found]
    order = np.argsort(-similarity, kind="stable")
    first, second = np.divmod(pairs[order], max(count, 1))
    return list(map(Pair, similarity[order].tolist(), first.tolist(), second.tolist()))


def agglomerate(count: int, links: Iterable[tuple[int, int]], may_join: MayJoin) -> list[list[int]]:
    """Follows `links` in order, joining the two items' groups wherever `may_join` allows."""
    group_of = [[item] for item in range(count)]
    asked = set()
    for first, second in links:
        larger, smaller = group_of[first], group_of[second]
        if len(smaller) > len(larger):
            larger, smaller = smaller, larger
        # Groups only grow, so a first item and a size name one exactly. Many links can lie between the same two.
        question = (larger[0], len(larger), smaller[0], len(smaller))
        if larger is smaller or question in asked:
            continue
        asked.add(question)
        if may_join(larger, smaller):
            larger += smaller
            for item in smaller:
                group_of[item] = larger
    return sorted(sorted(group) for item, group in enumerate(group_of) if group[0] == item)


def cluster(vectors: Vectors, threshold: float, may_join: MayJoin | None = None) -> list[list[int]]:
    """Groups of row numbers. Two groups join when their members' mean similarity reaches `threshold`."""

    def alike(first: list[int], second: list[int]) -> bool:
        return mean_similarity(vectors, first, second) >= threshold and (may_join is None or may_join(first, second))

    return agglomerate(len(vectors), (pair[1:] for pair in close_pairs(vectors, threshold)), alike)


def mean_similarity(vectors: Vectors, first: list[int], second: list[int], sample: int = 40) -> float:
    left, right = first[:sample], second[:sample]
    return float(_total(vectors, left) @ _total(vectors, right)) / (len(left) * len(right))


def _total(vectors: Vectors, rows: list[int]) -> Vectors:
    total: Vectors = vectors[rows[0]] if len(rows) == 1 else vectors[rows].sum(axis=0)
    return total


def _cells(vectors: Vectors) -> Iterator[NDArray[np.intp]]:
    """Overlapping neighbourhoods, within which alone items are compared."""
    if len(vectors) <= _ONE_CELL:
        if len(vectors):
            yield np.arange(len(vectors))
        return
    centres = vectors[::_ITEMS_PER_CELL].copy()
    for number, members in _members(_nearest_centres(vectors, centres, 1)):
        total = vectors[members].sum(axis=0)
        centres[number] = total / max(float(np.linalg.norm(total)), 1e-6)
    for _, cell in _members(_nearest_centres(vectors, centres, _CELLS_PER_ITEM)):
        for start in range(0, len(cell), _ONE_CELL):
            yield cell[start : start + _ONE_CELL]


def _nearest_centres(vectors: Vectors, centres: Vectors, count: int) -> NDArray[np.intp]:
    """A row of centres for each item. Only centres are indexed: an index of the items is slower and misses more."""
    import faiss

    faiss.omp_set_num_threads(1)  # Several threads would build a different graph each time.
    kind = "Flat" if len(centres) <= _EXACT_CENTRES else "HNSW32"
    index = faiss.index_factory(centres.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    index.add(centres)
    return np.asarray(index.search(vectors, count)[1], dtype=np.intp)


def _members(nearest: NDArray[np.intp]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each centre with its items, both in order."""
    order = np.argsort(nearest, axis=None, kind="stable")
    numbers, starts = np.unique(nearest.ravel()[order], return_index=True)
    cells = zip(numbers.tolist(), np.split(order // nearest.shape[1], starts[1:]), strict=True)
    return ((number, items) for number, items in cells if number >= 0)  # The index gives -1 for none found.
