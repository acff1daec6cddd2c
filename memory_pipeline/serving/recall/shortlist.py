"""Picks the few items worth scoring, in about a millisecond from ten thousand."""

from memory_pipeline.serving.recall.features import DIMENSIONS, signs
from memory_pipeline.serving.recall.snapshot import Snapshot, marks

_WIDTH = DIMENSIONS // 8
_BIT_COUNTS = bytes(map(int.bit_count, range(256)))
_MOST_POSTINGS = 1500


def nearest(db: Snapshot, shelf: str, vector: list[int], count: int, allowed: set[int] | None) -> list[int]:
    """The items whose vectors' signs differ least from those of `vector`."""
    if not any(vector):
        return []
    size, packed_numbers, packed = db.execute(
        "SELECT count, numbers, signs FROM shelves WHERE shelf = ?", (shelf,)
    ).fetchone()
    # Python's long integers stand in for vector instructions: each byte of `total` is one item's distance.
    differences = (int.from_bytes(packed) ^ int.from_bytes(signs(vector) * size)).to_bytes(len(packed))
    counts = differences.translate(_BIT_COUNTS)
    total = sum(int.from_bytes(counts[column::_WIDTH]) for column in range(_WIDTH))
    distances, numbers = total.to_bytes(size), memoryview(packed_numbers).cast("q")
    found: list[int] = []
    for distance in range(DIMENSIONS + 1):
        place = -1
        while (place := distances.find(distance, place + 1)) >= 0:
            if allowed is None or numbers[place] in allowed:
                found.append(numbers[place])
            if len(found) == count:
                return found
    return found


def sharing_keys(
    db: Snapshot, shelf: str, frequencies: dict[str, int], count: int, allowed: set[int] | None
) -> list[int]:
    """The items that have most of the query's rarer keys. `frequencies` says how many items have each key."""
    keys: list[str] = []
    postings = 0
    for key in sorted(frequencies, key=lambda key: (frequencies[key], key)):
        postings += frequencies[key]
        if keys and postings > _MOST_POSTINGS:
            break
        keys.append(key)
    weights: dict[int, float] = {}
    rows = db.execute(f"SELECT key, number FROM postings WHERE shelf = ? AND key IN ({marks(keys)})", (shelf, *keys))
    for key, number in rows:
        if allowed is None or number in allowed:
            weights[number] = weights.get(number, 0.0) + frequencies[key] ** -0.25
    return sorted(weights, key=weights.__getitem__, reverse=True)[:count]
