"""A change to a file as the lines that went and came, blind to layout, and how much of one change another undoes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from memory_pipeline.serving.guard.git_log import FilePatch
from memory_pipeline.serving.guard.lines import PUNCTUATION, is_rewrapped, squashed

_REMOVED, _ADDED = re.compile(rb"\n-(.+)"), re.compile(rb"\n\+(.+)")
_NEARLY_ALL = 0.8

Keys = frozenset[bytes]


def weight(keys: Keys) -> int:
    return sum(map(len, keys))


@dataclass(frozen=True, slots=True)
class Sides:
    """What a hunk, or a whole change, took out and put in."""

    removed: Keys
    added: Keys

    @property
    def weight(self) -> int:
        return weight(self.removed) + weight(self.added)


def union(hunks: Iterable[Sides]) -> Sides:
    listed = list(hunks)
    return Sides(frozenset().union(*(h.removed for h in listed)), frozenset().union(*(h.added for h in listed)))


class Delta:
    """The keys that a patch removed and added. A line that only moved within the file is in neither."""

    def __init__(self, patch: FilePatch) -> None:
        self.patch = patch

    @cached_property
    def _body(self) -> bytes:
        return squashed(self.patch.body)

    @cached_property
    def sides(self) -> Sides:
        return net(_REMOVED.findall(self._body), _ADDED.findall(self._body))

    @cached_property
    def hunks(self) -> list[Sides]:
        """Those that do more than lay the same text out anew."""
        found = []
        for text in self._body.split(b"\n@@")[1:]:
            removed, added = _REMOVED.findall(text), _ADDED.findall(text)
            if not is_rewrapped(removed, added):
                hunk = Sides(self.sides.removed.intersection(removed), self.sides.added.intersection(added))
                if hunk.removed or hunk.added:
                    found.append(hunk)
        return found


def net(old: list[bytes], new: list[bytes]) -> Sides:
    """The keys of which `new` has fewer than `old`, and more, leaving out lines of mere punctuation."""
    before, after = Counter(old), Counter(new)
    fewer, more = before.keys() - after.keys(), after.keys() - before.keys()
    for key in [key for key in before.keys() & after.keys() if before[key] != after[key]]:
        (fewer if before[key] > after[key] else more).add(key)
    return Sides(*(frozenset([key for key in keys if key.strip(PUNCTUATION)]) for keys in (fewer, more)))


@dataclass(frozen=True, slots=True)
class Undoing:
    removed: Keys
    """The earlier change's lines that are gone."""
    restored: Keys
    """The lines that it took out and that are back."""
    reverses: bool
    """Whether some line was put back in the very place of the one that had replaced it."""
    share: float
    """How much of the earlier change to the file this is."""
    around: Sides
    """What else the later change did in those places."""

    @property
    def size(self) -> int:
        return weight(self.removed) + weight(self.restored)

    @property
    def is_whole(self) -> bool:
        return self.share >= _NEARLY_ALL


def undoing(earlier: Delta, later: Sides, later_hunks: list[Sides]) -> Undoing | None:
    """The hunks of `earlier` that the later change takes back whole."""
    undone = [
        Sides(gone, back)
        for hunk in earlier.hunks
        if weight(gone := hunk.added & later.removed) >= _NEARLY_ALL * weight(hunk.added)
        and weight(back := hunk.removed & later.added) >= _NEARLY_ALL * weight(hunk.removed)
    ]
    evidence = union(undone)
    touched = union(place for place in later_hunks if place.removed & evidence.removed or place.added & evidence.added)
    removed, restored = evidence.removed & touched.removed, evidence.added & touched.added
    if not removed and not restored:
        return None
    swaps = union(hunk for hunk in undone if hunk.removed and hunk.added)
    whole = union(earlier.hunks)
    share = (weight(whole.added & later.removed) + weight(whole.removed & later.added)) / whole.weight
    return Undoing(
        removed,
        restored,
        any(place.removed & swaps.removed and place.added & swaps.added for place in later_hunks),
        share,
        Sides(touched.removed - whole.added, touched.added - whole.removed),
    )
